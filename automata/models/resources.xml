<?xml version="1.0" encoding="utf-8"?>
<!DOCTYPE nta PUBLIC '-//Uppaal Team//DTD Flat System 1.1//EN' 'http://www.it.uu.se/research/group/darts/uppaal/flat-1_2.dtd'>
<nta>
  <declaration>// N processes each use N exclusive resources once, in a fixed order. Systems A, B and C of Jaeger,
// Larsen and Tibo (2020) have N = 5, 10 and 20. Their orders and durations are not published, so
// these come from a seed.

const int N = 5;
const int SEED = 2020;

typedef int[0, N - 1] index_t;
typedef struct { index_t resource; int least; int most; } use_t;
typedef use_t plan_t[N];

// Park and Miller's generator.
int below(const int limit, int32_t &amp;state) {
    state = state * 48271 % 2147483647;
    return state % limit;
}

plan_t make_plan(const index_t owner) {
    int32_t state = SEED + 7919 * owner;
    plan_t plan;
    for (turn : index_t) {
        // An inside-out shuffle.
        index_t other = below(turn + 1, state);
        plan[turn].resource = plan[other].resource;
        plan[other].resource = turn;
        plan[turn].least = 1 + below(10, state);
        plan[turn].most = plan[turn].least + 1 + below(10, state);
    }
    return plan;
}

bool taken[N];
bool uses[N][N];

// For queries: the time, and how long each use took, once it is over.
clock t;
double lasted[N][N];</declaration>
  <template>
    <name>Process</name>
    <parameter>const index_t me</parameter>
    <declaration>const plan_t plan = make_plan(me);
clock x;
index_t turn;

void hold(bool held) {
    const index_t resource = plan[turn].resource;
    taken[resource] = held;
    uses[me][resource] = held;
    if (!held) lasted[me][resource] = x;
}</declaration>
    <location id="id11" x="0" y="0">
      <name x="-15" y="-35">Waiting</name>
      <label kind="exponentialrate" x="-25" y="15">5</label>
    </location>
    <location id="id12" x="400" y="0">
      <name x="385" y="-35">Using</name>
      <label kind="invariant" x="375" y="15">x &lt;= plan[turn].most</label>
    </location>
    <location id="id13" x="800" y="0">
      <name x="785" y="-35">Done</name>
    </location>
    <init ref="id11"/>
    <transition>
      <source ref="id11"/>
      <target ref="id12"/>
      <label kind="guard" x="130" y="-36">!taken[plan[turn].resource]</label>
      <label kind="assignment" x="130" y="-18">hold(true), x = 0</label>
    </transition>
    <transition>
      <source ref="id12"/>
      <target ref="id11"/>
      <label kind="guard" x="130" y="84">turn &lt; N - 1 &amp;&amp; x &gt;= plan[turn].least</label>
      <label kind="assignment" x="130" y="102">hold(false), turn++</label>
      <nail x="200" y="120"/>
    </transition>
    <transition>
      <source ref="id12"/>
      <target ref="id13"/>
      <label kind="guard" x="530" y="-36">turn == N - 1 &amp;&amp; x &gt;= plan[turn].least</label>
      <label kind="assignment" x="530" y="-18">hold(false)</label>
    </transition>
  </template>
  <system>system Process;</system>
  <queries>
    <query>
      <formula>Pr[&lt;=16 * N](&lt;&gt; forall (p : index_t) Process(p).Done)</formula>
      <comment>Is everything done in time?</comment>
    </query>
  </queries>
</nta>
