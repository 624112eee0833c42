use crate::choose::code_of;
use crate::{Counters, Definitions, Error, Mark, Measure, Meter, Property, Reading, Span};
use p2vlmc_traces::{Block, BlockId, BlockKind, CodeHash, CostId, Event, Function, FunctionId};
use p2vlmc_traces::{Outcome, Program, Summary, Symbol, Tally, Value};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const BLOCKS: u32 = 12;

fn function(path: &str, loose: u64) -> Function {
    let hash = CodeHash { loose, exact: Some(!loose) };
    let block = |line| Block {
        line,
        column: 1,
        kind: BlockKind::Join,
        statement_lines: Vec::new(),
        enclosing_loop: None,
        successors: Vec::new(),
        exits: false,
    };
    let (path, file) = (path.to_owned(), "lib.rs".to_owned());
    Function { path, file, blocks: (0..BLOCKS).map(block).collect(), last_line: BLOCKS, hash }
}

fn visit(function: u32, block: u32) -> Mark {
    Mark::Block(function, BlockId::new(block))
}

fn symbol_of(program: &Program, event: Event) -> Symbol {
    program.alphabet().iter().find(|own| own.1 == event).unwrap().0
}

fn program(functions: Vec<Function>) -> Program {
    Program { functions, costs: vec!["bytes".to_owned()], ..Program::default() }
}

/// For a program in whose runs every event occurs.
fn definitions(program: &Program, measures: Vec<Measure>) -> Definitions {
    let reached = Symbol::first(program.alphabet().events.len()).collect();
    let tally = Tally { reached, ..Tally::default() };
    let summary = Summary {
        name: String::new(),
        program: program.clone(),
        tally,
        origin: None,
        counted: None,
    };
    let property = |measure| Property::new("", measure);
    Definitions::new("", code_of(&summary), measures.into_iter().map(property).collect())
}

/// Events of one recursive function, with every call ended.
fn runs() -> impl Strategy<Value = Vec<Mark>> {
    let choice = prop_oneof![6 => 1..4u32, 1 => 0..BLOCKS + 3];
    prop::collection::vec(choice, 0..900).prop_map(|choices| {
        let (mut run, mut depth) = (Vec::new(), 0);
        for choice in choices {
            run.push(match choice {
                _ if depth == 0 => visit(0, 0),
                ..BLOCKS => visit(0, choice),
                BLOCKS => Mark::Cost("bytes".to_owned()),
                _ => Mark::Exit(0),
            });
            depth += change_in_depth(&run[run.len() - 1]);
        }
        run.into_iter().chain((0..depth).map(|_| Mark::Exit(0))).collect()
    })
}

fn change_in_depth(mark: &Mark) -> i32 {
    i32::from(*mark == visit(0, 0)) - i32::from(*mark == Mark::Exit(0))
}

fn measures() -> impl Strategy<Value = Vec<Measure>> {
    let block = || (0..BLOCKS).prop_map(|block| visit(0, block));
    let count = || prop_oneof![4 => block(), 1 => Just(Mark::Cost("bytes".to_owned()))];
    let span = || {
        (block(), prop::collection::vec(1..BLOCKS, 0..3), any::<bool>()).prop_map(
            |(start, ends, waits)| {
                let ends = ends.into_iter().map(|end| visit(0, end)).filter(|end| *end != start);
                let ends = ends.chain([Mark::Exit(0)]).filter(|_| waits).collect();
                Span { start, ends, frame: waits.then_some([visit(0, 0), Mark::Exit(0)]) }
            },
        )
    };
    let names = || ["a", "b", "c"].map(str::to_owned).to_vec();
    let measure = prop_oneof![
        Just(Measure::Steps),
        count().prop_map(Measure::Total),
        (count(), 1..700u64).prop_map(|(count, step)| Measure::ByStep(count, step)),
        (count(), span()).prop_map(|(count, span)| Measure::Until(count, span)),
        span().prop_map(Measure::Time),
        span().prop_map(Measure::Length),
        span()
            .prop_filter("it has ways", |span| !span.ends.is_empty())
            .prop_map(move |span| Measure::Branch(span, names())),
    ];
    prop::collection::vec(measure, 1..14)
}

/// The final reading, the obvious way. Each cost is of three units.
fn slow_reading(run: &[Mark], measure: &Measure) -> String {
    let steps =
        |events: &[Mark]| events.iter().filter(|mark| matches!(mark, Mark::Block(..))).count();
    let count = |events: &[Mark], of: &Mark| {
        events.iter().filter(|&mark| mark == of).count()
            * if matches!(of, Mark::Cost(_)) { 3 } else { 1 }
    };
    let ends = |span: &Span| {
        let start = run.iter().position(|mark| *mark == span.start)?;
        let mut deeper = 0;
        let is_end = |&at: &usize| {
            let before = deeper;
            deeper += change_in_depth(&run[at]);
            before == 0 && span.ends.contains(&run[at])
        };
        Some((
            start,
            if span.ends.is_empty() { start } else { (start + 1..run.len()).find(is_end)? },
        ))
    };
    let number = match measure {
        Measure::Steps => Some(steps(run)),
        Measure::Total(of) => Some(count(run, of)),
        Measure::ByStep(of, step) => {
            let end = (0..run.len()).find(|&end| steps(&run[..end]) == *step as usize);
            Some(count(&run[..end.unwrap_or(run.len())], of))
        }
        Measure::Until(of, span) => {
            Some(count(&run[..ends(span).map_or(run.len(), |at| at.1 + 1)], of))
        }
        Measure::Time(span) => ends(span).map(|(_, end)| steps(&run[..=end])),
        Measure::Length(span) => ends(span).map(|(start, end)| steps(&run[start..=end])),
        Measure::Branch(span, names) => {
            let way =
                ends(span).and_then(|(_, end)| span.ends.iter().position(|way| *way == run[end]));
            return way.map_or("never".to_owned(), |way| names[way].clone());
        }
        _ => unreachable!(),
    };
    number.map_or("never".to_owned(), |number| number.to_string())
}

fn feed(meter: &mut Meter, counters: &Counters, program: &Program, marks: &[Mark]) {
    let symbol = |event| symbol_of(program, event);
    for stretch in marks.split_inclusive(|mark| matches!(mark, Mark::Cost(_))) {
        let plain = stretch.iter().filter_map(|mark| match *mark {
            Mark::Block(function, block) => {
                Some(symbol(Event::Block { function: FunctionId::new(function), block }))
            }
            Mark::Exit(function) => Some(symbol(Event::Exit(FunctionId::new(function)))),
            _ => None,
        });
        meter.count(&plain.collect::<Vec<_>>(), counters);
        if let Some(Mark::Cost(_)) = stretch.last() {
            meter.note(symbol(Event::Cost(CostId::new(0))), Value::Amount(3));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(400)
    })]

    #[test]
    fn readings_are_the_obvious_ones_and_never_say_too_much(
        runs in [runs(), runs()],
        measures in measures(),
        piece in 1..600usize,
    ) {
        let program = program(vec![function("f", 1)]);
        let mut meter = Meter::new(&definitions(&program, measures.clone()), &program).unwrap();
        let counters = meter.counters_by_symbol();
        for run in runs {
            meter.reset();
            let expected: Vec<String> = measures.iter().map(|own| slow_reading(&run, own)).collect();
            for piece in run.chunks(piece) {
                feed(&mut meter, &counters, &program, piece);
                for (reading, expected) in meter.readings().zip(&expected) {
                    match reading {
                        Reading::Unknown => {}
                        Reading::AtLeast(least) => prop_assert!(least <= expected.parse().unwrap_or(u64::MAX)),
                        known => prop_assert_eq!(&known.to_string(), expected),
                    }
                }
            }
            meter.finish(Outcome::Returned);
            prop_assert_eq!(meter.readings().map(|own| own.to_string()).collect::<Vec<_>>(), expected);
        }
    }
}

#[test]
fn code_is_known_by_its_name_and_tokens() {
    let trained = program(vec![function("a::f", 1), function("a::g", 2)]);
    let definitions = definitions(&trained, vec![Measure::Total(visit(1, 3))]);

    let changed = program(vec![function("a::f", 1), function("a::g", 3)]);
    assert!(
        matches!(Meter::new(&definitions, &changed), Err(Error::Changed(path)) if path == "a::g")
    );

    let moved = program(vec![function("a::b::g", 2), function("a::f", 1), function("a::new", 4)]);
    let mut meter = Meter::new(&definitions, &moved).unwrap();
    let counters = meter.counters_by_symbol();
    feed(&mut meter, &counters, &moved, &[visit(0, 3), visit(1, 3), visit(0, 3)]);
    assert_eq!((meter.reading(0), meter.check().is_ok()), (Reading::AtLeast(2), true));
    feed(&mut meter, &counters, &moved, &[visit(2, 0)]);
    assert!(matches!(meter.check(), Err(Error::New(path)) if path == "a::new"));
}

/// `f(1, 23)` and `f(12, 3)` differ only in their exact hashes.
#[test]
fn an_exact_hash_must_match_where_the_definitions_have_one() {
    let with_exact =
        |exact| program(vec![Function { hash: CodeHash { loose: 1, exact }, ..function("f", 1) }]);
    let (trained, changed) = (with_exact(Some(2)), with_exact(Some(3)));
    let mut json =
        serde_json::to_value(definitions(&trained, vec![Measure::Total(visit(0, 3))])).unwrap();
    let stored = Definitions::from_value(&json).unwrap();
    assert!(Meter::new(&stored, &trained).is_ok());
    assert!(Meter::new(&stored, &with_exact(None)).is_ok());
    assert!(matches!(Meter::new(&stored, &changed), Err(Error::Changed(path)) if path == "f"));

    // This is what release 0.1 wrote.
    json["code"] =
        serde_json::json!([{ "path": "f", "hash": "0000000000000001", "reached": true }]);
    assert_eq!(
        json["properties"][0]["measure"],
        serde_json::json!({ "total": { "block": [0, 3] } })
    );
    let released = Definitions::from_value(&json).unwrap();
    assert!(Meter::new(&released, &changed).is_ok());
    assert!(Meter::new(&released, &program(vec![function("f", 2)])).is_err());
    assert_eq!(serde_json::to_value(released).unwrap(), json);
}

#[test]
fn dividing_by_the_share_that_is_left_is_conditioning_on_the_steps_so_far() {
    let line = |run: usize| {
        ["a", "b"][run % 2].to_owned() + &" x".repeat(run * 7919 % (100 + run % 2 * 400))
    };
    let text = Vec::from_iter((0..4000).map(line)).join("\n");
    let (summary, chunks) = p2vlmc_traces::import("", &text).unwrap();
    let definitions = crate::choose(&summary, &chunks, crate::Effort::QUICK).unwrap().definitions;
    assert!(definitions.properties.len() > 2);
    let network = crate::learn(&definitions, &summary.program, &chunks, |_| true).unwrap();
    let mut tracker = crate::Tracker::with(network.into(), definitions, &summary.program).unwrap();
    let (counters, first) =
        (tracker.meter.counters_by_symbol(), summary.program.alphabet().first_step);
    let symbol =
        |label| first + summary.program.labels.iter().position(|own| own == label).unwrap() as u32;
    tracker.meter.count(&[symbol("b")], &counters);
    for _ in 0..60 {
        tracker.meter.count(&[symbol("x"); 9], &counters);
        let outlook = tracker.outlook().unwrap();
        let budget = outlook.spent() + 30;
        assert!(
            (outlook.above(budget) - outlook.bounded(|total| total.above(budget as f64)).unwrap())
                .abs()
                < 1e-5
        );
        for level in [0.05, 0.5, 0.95] {
            assert_eq!(
                outlook.quantile(level) as f64,
                outlook.bounded(|total| total.quantile(level)).unwrap()
            );
        }
    }
}

#[test]
fn a_label_is_one_short_line_and_no_formula() {
    let mut buffer = crate::cells::LabelBuffer::new();
    let long = format!(" {} b", "é".repeat(199));
    for (value, label) in [
        (Value::Label("\0 a\nb\u{7f}"), Some("a b")),
        (Value::Label("\0=1+1"), Some("'=1+1")),
        (Value::Label("-1.5"), Some("-1.5")),
        (Value::Label(&long), Some(&long[1..399])),
        (Value::Label(" \0"), None),
        (Value::Flag(true), Some("true")),
        (Value::Number(2.0), Some("2")),
        (Value::Number(f64::NAN), None),
    ] {
        assert_eq!(buffer.set(value), label);
    }
}

/// The program's allocator may itself be traced, so a probe's cold path must not call it.
#[test]
fn following_a_run_neither_allocates_nor_frees() {
    let observations = ["kind", "size"].map(str::to_owned).to_vec();
    let trained = Program { observations, ..program(vec![function("f", 1)]) };
    let span = |ends: &[u32]| Span {
        start: visit(0, 0),
        ends: ends.iter().map(|&end| visit(0, end)).collect(),
        frame: Some([visit(0, 0), Mark::Exit(0)]),
    };
    let observation = |name: &str, has_labels| Measure::Observation {
        name: name.to_owned(),
        is_once: true,
        has_labels,
    };
    let mut definitions = definitions(
        &trained,
        vec![
            Measure::Steps,
            Measure::Outcome,
            Measure::Total(Mark::Cost("bytes".to_owned())),
            observation("kind", true),
            observation("size", false),
            Measure::Branch(span(&[1, 2, 3]), ["a", "b", "c"].map(str::to_owned).to_vec()),
            Measure::Trips(visit(0, 4), span(&[5])),
            Measure::Time(span(&[5])),
            Measure::ByStep(visit(0, 4), 9),
        ],
    );
    for (at, property) in definitions.properties.iter_mut().enumerate() {
        property.name = if at == 0 { "steps".to_owned() } else { format!("p{at}") };
    }
    let block = |program: &Program, function, block| {
        let (function, block) = (FunctionId::new(function), BlockId::new(block));
        symbol_of(program, Event::Block { function, block })
    };
    let [bytes, kind, size] = [6, 7, 8].map(Symbol::new);

    let mut writer = p2vlmc_traces::ChunkWriter::default();
    for run in 0..600u32 {
        let way = run % 2;
        writer.push_valued(bytes, Value::Amount(run.into()));
        writer.push_valued(kind, Value::Label(["x", "true"][way as usize]));
        writer.push_valued(size, Value::Number(f64::from(run % 3)));
        let trips = std::iter::repeat_n(4, (run % 37 + 40 * way) as usize);
        let path = [0, 1 + way].into_iter().chain(trips).chain([5]);
        writer.extend(&Vec::from_iter(path.map(|at| block(&trained, 0, at))), &[]);
        writer.extend(&[Outcome::ALL[usize::from(run % 10 == 1)].symbol()], &[]);
    }
    let network =
        crate::learn(&definitions, &trained, &[writer.finish(0..600).0], |_| true).unwrap();

    let live = Program { functions: vec![function("f", 1), function("new", 2)], ..trained };
    let tracker = crate::Tracker::with(network.into(), definitions, &live).unwrap();
    let (counters, blocks) =
        (tracker.meter.counters_by_symbol(), [0, 1, 2, 3, 4, 5].map(|at| block(&live, 0, at)));
    let (new_entry, long) = (block(&live, 1, 0), format!("={}", "𝄞".repeat(300)));
    let values = [
        Value::Label("x"),
        Value::Label("never seen"),
        Value::Label(&long),
        Value::Flag(true),
        Value::Number(7.5),
        Value::Number(-5e-324),
        Value::Number(1e150),
    ];
    let look = |tracker: &mut crate::Tracker| {
        std::hint::black_box((
            tracker.meter.steps(),
            tracker.meter.news(),
            tracker.spent(),
            tracker.drifts(),
        ));
        let outlook = tracker.outlook().unwrap();
        assert!(outlook.quantile(0.9) >= outlook.spent() && outlook.steps() < 1000);
        assert!((outlook.mean() + outlook.above(50) + outlook.failure()).is_finite());
    };
    // No training run took the third way, or went round nearly so often.
    for (cost, way, trips) in [("steps", 1, 20), ("steps", 3, 300), ("p2", 2, 60)] {
        let mut tracker = tracker.for_cost(cost).unwrap();
        let counted = allocation_counter::measure(|| {
            look(&mut tracker);
            for value in values {
                tracker.meter.note(kind, value);
                tracker.meter.note(size, value);
                look(&mut tracker);
            }
            for at in [0, way].into_iter().chain(std::iter::repeat_n(4, trips)).chain([5]) {
                tracker.meter.count(&[blocks[at]], &counters);
                tracker.meter.note(bytes, Value::Amount(20));
                look(&mut tracker);
            }
            tracker.meter.count(&[new_entry], &counters);
            tracker.meter.note(kind, Value::Flag(false));
            assert!(!tracker.meter.is_of_known_code());
            std::hint::black_box(tracker.drifts());
            tracker.meter.reset();
        });
        // Freeing what was allocated earlier would make the second figure negative.
        assert_eq!((counted.count_total, counted.count_current), (0, 0), "{cost}, by way {way}");
    }
}
