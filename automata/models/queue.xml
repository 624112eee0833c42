<?xml version="1.0" encoding="utf-8"?>
<nta>
  <declaration>// One busy spell of a server that is twice as fast as its jobs arrive.
// The queue reaches a length k with a chance of 1 / (2^k - 1). Check it with `--rare`.
int queue = 1;</declaration>
  <template>
    <name>Arrivals</name>
    <location id="a"><label kind="exponentialrate">1</label></location>
    <init ref="a"/>
    <transition>
      <source ref="a"/><target ref="a"/>
      <label kind="guard">queue &gt; 0</label><label kind="assignment">queue++</label>
    </transition>
  </template>
  <template>
    <name>Server</name>
    <location id="s"><label kind="exponentialrate">2</label></location>
    <init ref="s"/>
    <transition>
      <source ref="s"/><target ref="s"/>
      <label kind="guard">queue &gt; 0</label><label kind="assignment">queue--</label>
    </transition>
  </template>
  <system>system Arrivals, Server;</system>
  <queries>
    <query><formula>Pr[&lt;=1000](&lt;&gt; queue &gt;= 30)</formula></query>
  </queries>
</nta>
