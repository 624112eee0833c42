//! The exact distributions of the workloads in the fixture `tails`, each as the chance of every total from zero on.

/// The distribution of the sum of two independent totals.
fn sum(a: &[f64], b: &[f64]) -> Vec<f64> {
    let mut chances = vec![0.0; a.len() + b.len() - 1];
    for (shift, a) in a.iter().enumerate().filter(|own| *own.1 > 0.0) {
        chances[shift..].iter_mut().zip(b).for_each(|(chance, b)| *chance += a * b);
    }
    chances
}

/// Adds a weighted distribution, whose totals are larger by `shift`.
fn mix_in(mixture: &mut Vec<f64>, weight: f64, shift: usize, part: &[f64]) {
    mixture.resize(mixture.len().max(shift + part.len()), 0.0);
    mixture[shift..].iter_mut().zip(part).for_each(|(sum, own)| *sum += weight * own);
}

fn normalised(weights: Vec<f64>) -> Vec<f64> {
    let all: f64 = weights.iter().sum();
    weights.into_iter().map(|weight| weight / all).collect()
}

/// The comparisons of quick sort on so many distinct elements.
pub fn quick_sort(size: usize) -> Vec<f64> {
    let mut by_size = vec![vec![1.0]];
    for size in 1..=size {
        let mut chances = Vec::new();
        for left in 0..size {
            mix_in(
                &mut chances,
                1.0 / size as f64,
                size - 1,
                &sum(&by_size[left], &by_size[size - 1 - left]),
            );
        }
        by_size.push(chances);
    }
    by_size.swap_remove(size)
}

/// The inversions of so many distinct elements.
pub fn insertion_sort(size: usize) -> Vec<f64> {
    (1..=size).fold(vec![1.0], |chances, size| sum(&chances, &vec![1.0 / size as f64; size]))
}

/// The collisions of linear probing. Each empty slot ends a block of keys, and Knuth's recurrence gives a block's.
pub fn linear_probing(keys: usize, slots: usize) -> Vec<f64> {
    let mut blocks = vec![vec![1.0]];
    for size in 1..=keys {
        let mut weights = Vec::new();
        for left in 0..size {
            let both = sum(&sum(&blocks[left], &vec![1.0; left + 1]), &blocks[size - 1 - left]);
            mix_in(&mut weights, 1.0 / size as f64, 0, &both);
        }
        blocks.push(weights);
    }
    let with_one_more = |tables: Vec<Vec<f64>>, _| {
        let of_size = |size: usize| {
            let mut weights = Vec::new();
            (0..=size).for_each(|last| {
                mix_in(&mut weights, 1.0, 0, &sum(&tables[size - last], &blocks[last]))
            });
            weights
        };
        (0..=keys).map(of_size).collect()
    };
    normalised((1..slots - keys).fold(blocks.clone(), with_one_more).swap_remove(keys))
}

/// The nodes of a tree of this depth, in which each has from none to three children.
pub fn random_tree(depth: usize) -> Vec<f64> {
    (0..depth).fold(vec![0.0, 1.0], |subtree, _| {
        let (mut chances, mut children) = (Vec::new(), vec![1.0]);
        for _ in 0..4 {
            mix_in(&mut chances, 0.25, 1, &children);
            children = sum(&children, &subtree);
        }
        chances
    })
}

/// The steps of `retry`, whose chance of failing has each of these values with its weight.
pub fn retry(chances: impl IntoIterator<Item = (f64, f64)>) -> Vec<f64> {
    let mut steps = vec![0.0; 4003];
    for (p, weight) in chances {
        (0..2000).for_each(|failures| {
            steps[3 + 2 * failures] += weight * p.powi(failures as i32) * (1.0 - p)
        });
    }
    normalised(steps)
}

/// The cost to ask for and its distribution, for a workload's name.
pub fn of(name: &str) -> (&'static str, Vec<f64>) {
    let mut steps = Vec::new();
    match name {
        "quick_sort" | "shuffled_quick_sort" => return ("comparisons", quick_sort(64)),
        "insertion_sort" => return ("swaps", insertion_sort(40)),
        "linear_probing" => return ("collisions", linear_probing(48, 64)),
        "random_tree" => return ("nodes", random_tree(5)),
        "flaky" => steps = retry([(0.8, 0.001), (0.5, 0.999)]),
        "very_flaky" => steps = retry([(0.95, 0.0002), (0.5, 0.9998)]),
        "varied" => steps = retry((0..2000).map(|at| (0.4 + (f64::from(at) + 0.5) * 1e-4, 1.0))),
        "reseeded" => steps = retry([(0.5, 1.0)]),
        "burst" => {
            for (p, weight) in [(0.25, 0.001), (0.1, 0.999)] {
                mix_in(
                    &mut steps,
                    weight,
                    83,
                    &(0..40).fold(vec![1.0], |lost, _| sum(&lost, &[1.0 - p, p])),
                );
            }
        }
        // The last coin is tossed even at the cap, and only then is the cap looked at.
        "capped" => (0..=17).for_each(|heads: usize| {
            mix_in(&mut steps, 0.5f64.powi(17.min(heads as i32 + 1)), 51.min(2 + 3 * heads), &[1.0])
        }),
        "pareto" => (1..1_000_000).for_each(|n| {
            let chance = (n as f64).powf(-1.2) - (n as f64 + 1.0).powf(-1.2);
            mix_in(&mut steps, chance, 2 + 2 * n, &[1.0])
        }),
        "rebuild" => [(12, 0.9998), (200_002, 0.0002)]
            .into_iter()
            .for_each(|(total, p)| mix_in(&mut steps, p, total, &[1.0])),
        _ => panic!("`{name}` has no exact distribution here"),
    }
    ("steps", steps)
}

/// The least total that is exceeded with at most this chance, and its own chance of that.
pub fn quantile(chances: &[f64], chance: f64) -> (u64, f64) {
    let mut above = 0.0;
    for (total, own) in chances.iter().enumerate().rev() {
        if above + own > chance {
            return (total as u64, above);
        }
        above += own;
    }
    (0, above)
}
