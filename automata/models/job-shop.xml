<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE nta PUBLIC '-//Uppaal Team//DTD Flat System 1.1//EN' 'http://www.it.uu.se/research/group/darts/uppaal/flat-1_2.dtd'>
<nta>
  <declaration>// Three people share a newspaper. Each reads its four sections in an order of their own, and waits
// while a section is taken. The scenario is from Jaeger, Larsen and Tibo (2020), and the durations
// are from UPPAAL's newspaper demo.

typedef int[1, 3] reader_t;
const int a = 0, b = 1, c = 2, d = 3;
typedef int[a, d] section_t;

const section_t order[reader_t][4] = {{a, b, c, d}, {b, d, c, a}, {d, a, c, b}};
const int least[reader_t][4] = {{10, 3, 3, 1}, {8, 20, 1, 1}, {13, 11, 11, 1}};
const int most[reader_t][4] = {{11, 6, 6, 5}, {10, 23, 6, 12}, {20, 13, 23, 3}};

bool taken[section_t];
bool has_read[reader_t][section_t];</declaration>
  <template>
    <name>Reader</name>
    <parameter>const reader_t me</parameter>
    <declaration>clock x;
int[0, 3] turn;

section_t section() { return order[me][turn]; }

void put_down() {
    taken[section()] = false;
    has_read[me][section()] = true;
}</declaration>
    <location id="id8" x="0" y="0">
      <name x="-15" y="-35">Waiting</name>
      <label kind="exponentialrate" x="-25" y="15">5</label>
    </location>
    <location id="id9" x="400" y="0">
      <name x="385" y="-35">Reading</name>
      <label kind="invariant" x="375" y="15">x &lt;= most[me][turn]</label>
    </location>
    <location id="id10" x="800" y="0">
      <name x="785" y="-35">Done</name>
    </location>
    <init ref="id8"/>
    <transition>
      <source ref="id8"/>
      <target ref="id9"/>
      <label kind="guard" x="130" y="-36">!taken[section()]</label>
      <label kind="assignment" x="130" y="-18">taken[section()] = true, x = 0</label>
    </transition>
    <transition>
      <source ref="id9"/>
      <target ref="id8"/>
      <label kind="guard" x="130" y="84">turn &lt; 3 &amp;&amp; x &gt;= least[me][turn]</label>
      <label kind="assignment" x="130" y="102">put_down(), turn++</label>
      <nail x="200" y="120"/>
    </transition>
    <transition>
      <source ref="id9"/>
      <target ref="id10"/>
      <label kind="guard" x="530" y="-36">turn == 3 &amp;&amp; x &gt;= least[me][turn]</label>
      <label kind="assignment" x="530" y="-18">put_down()</label>
    </transition>
  </template>
  <system>system Reader;</system>
  <queries>
    <query>
      <formula>Pr[&lt;=60](&lt;&gt; forall (r : reader_t) Reader(r).Done)</formula>
      <comment>Is everybody done within the hour?</comment>
    </query>
    <query>
      <formula>E[&lt;=150; 10000](max: sum (r : reader_t) Reader(r).Reading)</formula>
      <comment>The most who read at once.</comment>
    </query>
  </queries>
</nta>
