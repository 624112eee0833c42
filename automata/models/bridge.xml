<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE nta PUBLIC '-//Uppaal Team//DTD Flat System 1.1//EN' 'http://www.it.uu.se/research/group/darts/uppaal/flat-1_2.dtd'>
<nta>
  <declaration>// A car must cross a bridge that a ship must pass under, and only one may be at it.
// The scenario is from Jaeger, Larsen and Tibo, "From Statistical Model Checking to Run-Time
// Monitoring using a Bayesian Network Approach" (2020).

const int CAR = 0, SHIP = 1;
typedef int[CAR, SHIP] vehicle_t;

// Waiting at the bridge, on or under it, clear of it, and arrived.
const int WAITING = 0, BRIDGE = 1, CLEAR = 2, ARRIVED = 3;
typedef int[WAITING, ARRIVED] stage_t;

typedef struct { int least; int most; } span_t;
const span_t approach[vehicle_t] = {{5, 10}, {2, 18}};
const span_t passage[vehicle_t] = {{5, 10}, {3, 18}};
const span_t departure[vehicle_t] = {{10, 15}, {5, 10}};
const int entry_rate[vehicle_t] = {3, 7};

bool taken;
broadcast chan reached[stage_t][vehicle_t];</declaration>
  <template>
    <name>Vehicle</name>
    <parameter>const vehicle_t me</parameter>
    <declaration>clock x;</declaration>
    <location id="id0" x="0" y="0">
      <name x="-15" y="-35">Init</name>
      <label kind="invariant" x="-25" y="15">x &lt;= approach[me].most</label>
    </location>
    <location id="id1" x="250" y="0">
      <name x="235" y="-35">W</name>
      <label kind="exponentialrate" x="225" y="15">entry_rate[me]</label>
    </location>
    <location id="id2" x="500" y="0">
      <name x="485" y="-35">B</name>
      <label kind="invariant" x="475" y="15">x &lt;= passage[me].most</label>
    </location>
    <location id="id3" x="750" y="0">
      <name x="735" y="-35">C</name>
      <label kind="invariant" x="725" y="15">x &lt;= departure[me].most</label>
    </location>
    <location id="id4" x="1000" y="0">
      <name x="985" y="-35">END</name>
    </location>
    <init ref="id0"/>
    <transition>
      <source ref="id0"/>
      <target ref="id1"/>
      <label kind="guard" x="55" y="-36">x &gt;= approach[me].least</label>
      <label kind="synchronisation" x="55" y="-18">reached[WAITING][me]!</label>
    </transition>
    <transition>
      <source ref="id1"/>
      <target ref="id2"/>
      <label kind="guard" x="305" y="-54">!taken</label>
      <label kind="synchronisation" x="305" y="-36">reached[BRIDGE][me]!</label>
      <label kind="assignment" x="305" y="-18">taken = true, x = 0</label>
    </transition>
    <transition>
      <source ref="id2"/>
      <target ref="id3"/>
      <label kind="guard" x="555" y="-54">x &gt;= passage[me].least</label>
      <label kind="synchronisation" x="555" y="-36">reached[CLEAR][me]!</label>
      <label kind="assignment" x="555" y="-18">taken = false, x = 0</label>
    </transition>
    <transition>
      <source ref="id3"/>
      <target ref="id4"/>
      <label kind="guard" x="805" y="-36">x &gt;= departure[me].least</label>
      <label kind="synchronisation" x="805" y="-18">reached[ARRIVED][me]!</label>
    </transition>
  </template>
  <template>
    <name>First</name>
    <parameter>const stage_t stage</parameter>
    <declaration>// Notes who reaches a stage first.</declaration>
    <location id="id5" x="0" y="0">
      <name x="-15" y="-35">Nobody</name>
    </location>
    <location id="id6" x="300" y="-60">
      <name x="285" y="-95">Car</name>
    </location>
    <location id="id7" x="300" y="60">
      <name x="285" y="25">Ship</name>
    </location>
    <init ref="id5"/>
    <transition>
      <source ref="id5"/>
      <target ref="id6"/>
      <label kind="synchronisation" x="80" y="-48">reached[stage][CAR]?</label>
    </transition>
    <transition>
      <source ref="id5"/>
      <target ref="id7"/>
      <label kind="synchronisation" x="80" y="12">reached[stage][SHIP]?</label>
    </transition>
  </template>
  <system>Car = Vehicle(CAR);
Ship = Vehicle(SHIP);
FirstW = First(WAITING);
FirstB = First(BRIDGE);
FirstC = First(CLEAR);
FirstEND = First(ARRIVED);
system Car, Ship, FirstW, FirstB, FirstC, FirstEND;</system>
  <queries>
    <query>
      <formula>Pr[&lt;=100](&lt;&gt; FirstEND.Car)</formula>
      <comment>Does the car arrive first?</comment>
    </query>
    <query>
      <formula>Pr[&lt;=100]([] !(Car.B &amp;&amp; Ship.B)) &gt;= 0.99</formula>
      <comment>They never meet at the bridge.</comment>
    </query>
    <query>
      <formula>simulate [&lt;=50; 1] {Car.B + 2, Ship.B}</formula>
      <comment>Who is at the bridge.</comment>
    </query>
  </queries>
</nta>
