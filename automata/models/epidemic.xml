<?xml version="1.0" encoding="utf-8"?>
<nta>
  <declaration>// An epidemic, as shares of a population. A lockdown comes some days after 5% are ill.
clock well = 0.999, ill = 0.001;
double contacts = 0.25 + random(0.25);
const double RECOVERY = 0.1;
urgent broadcast chan alarm;</declaration>
  <template>
    <name>Disease</name>
    <location id="spreading">
      <label kind="invariant">well' == -contacts * well * ill &amp;&amp; ill' == (contacts * well - RECOVERY) * ill</label>
    </location>
    <init ref="spreading"/>
  </template>
  <template>
    <name>City</name>
    <declaration>clock x;</declaration>
    <location id="open"><name>Open</name></location>
    <location id="deciding"><name>Deciding</name><label kind="invariant">x &lt;= 7</label></location>
    <location id="closed"><name>Closed</name></location>
    <init ref="open"/>
    <transition>
      <source ref="open"/><target ref="deciding"/>
      <label kind="guard">ill &gt;= 0.05</label>
      <label kind="synchronisation">alarm!</label>
      <label kind="assignment">x = 0</label>
    </transition>
    <transition>
      <source ref="deciding"/><target ref="closed"/>
      <label kind="assignment">contacts = contacts / 2</label>
    </transition>
  </template>
  <system>system Disease, City;</system>
  <queries>
    <query><formula>Pr[&lt;=150](&lt;&gt; ill &gt; 0.2)</formula></query>
    <query><formula>E[&lt;=150](max: ill)</formula></query>
    <query><formula>simulate [&lt;=150] {well, ill}</formula></query>
  </queries>
</nta>
