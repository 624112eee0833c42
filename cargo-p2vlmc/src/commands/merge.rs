//! `merge`: joins shards into the sample that one machine would have recorded.

use crate::input;
use crate::session::Session;
use crate::shard::{self, Label, Shard};
use crate::status::Status;
use crate::store::{self, Store, TIMES, Writer};
use crate::words::sampled::Sampled;
use anyhow::{Context, Result, bail, ensure};
use p2vlmc_recorder::{FullName, Stop};
use p2vlmc_traces::{Chunk, Inputs, SampleWriter, Summary};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Arguments {
    /// The `--dir` of each shard
    #[arg(required = true, value_name = "FOLDER")]
    folders: Vec<PathBuf>,
}

pub fn run(session: &Session, Arguments { folders }: &Arguments) -> Result<Status> {
    let mut by_workload: BTreeMap<FullName, Vec<PathBuf>> = BTreeMap::new();
    for folder in folders {
        ensure!(folder.is_dir(), "{} is not a folder", folder.display());
        let files = Store { directory: folder.clone() }.shards()?;
        files.into_iter().for_each(|(name, file)| by_workload.entry(name).or_default().push(file));
    }
    ensure!(
        !by_workload.is_empty(),
        "there is no shard in {}; record them with `cargo p2vlmc sample --shard I/N --dir FOLDER`",
        Vec::from_iter(folders.iter().map(|folder| folder.display().to_string())).join(", ")
    );
    let store = session.store()?;
    let writer = store.lock()?;
    Ok(session.each(by_workload, |(name, files)| {
        session.print(&Sampled::new(&join(&writer, &name, &files)?, Stop::Requested))?;
        Ok(Status::Done)
    }))
}

fn join(writer: &Writer<'_>, name: &FullName, files: &[PathBuf]) -> Result<Summary> {
    // Each is opened twice, so that only one is mapped at a time.
    let label = |file| Ok((read(file)?.0, file));
    let mut shards: Vec<(Label, &Path)> =
        files.iter().map(PathBuf::as_path).map(label).collect::<Result<_>>()?;
    shards.sort_by_key(|(label, _)| label.shard.index);
    check(&shards).with_context(|| format!("cannot merge `{}`", shards[0].0.summary.name))?;

    let mut summary = shards[0].0.summary.clone();
    for (Label { summary: later, .. }, _) in &shards[1..] {
        summary.tally.append(later.tally.clone());
        // A cost must cover every run, and one shard may have met code that cannot be counted.
        summary.counted = summary.counted.zip(later.counted.clone()).map(|(mut all, later)| {
            all.costs.retain(|cost| later.costs.contains(cost));
            all.append(later);
            all
        });
        if let (Some(origin), Some(later)) = (&mut summary.origin, &later.origin) {
            origin.nondeterminism = origin.nondeterminism.take().or(later.nondeterminism.clone());
            // A later shard may have reached more files.
            let sources = later.sources.iter().chain(&origin.sources).cloned();
            origin.sources = sources.collect::<BTreeMap<_, _>>().into_iter().collect();
        }
    }
    if summary.counted.is_none() && shards.iter().any(|shard| shard.0.summary.counted.is_some()) {
        crate::console::warn(format!(
            "only some shards of `{}` have instructions and allocations, so the sample has none",
            summary.name
        ));
    }
    let checksum = writer.write_sample(name, |output| {
        let mut merged = SampleWriter::new(output)?;
        for (label, file) in &shards {
            let (again, chunks) = read(file)?;
            ensure!(
                again.summary == label.summary,
                "{} has just changed; merge again",
                file.display()
            );
            chunks.iter().try_for_each(|chunk| merged.write(chunk))?;
        }
        Ok(merged.finish(&summary)?)
    })?;
    writer.store.write_beside(name, checksum, TIMES, &shards[0].0.times)?;
    Ok(summary)
}

fn read(file: &Path) -> Result<(Label, Vec<Chunk>)> {
    let bytes = store::read(file).with_context(|| input::cannot_read(file))?;
    match shard::FORMAT.read_runs::<shard::Version1, _>(bytes) {
        Ok((label, chunks, _)) => Ok((label, chunks)),
        Err(error) => bail!("{} {error}; sample that shard again", file.display()),
    }
}

/// They are in order.
fn check(shards: &[(Label, &Path)]) -> Result<()> {
    let (first, first_file) = &shards[0];
    for (label, file) in shards {
        if let Some(difference) = difference(first, label) {
            bail!("{} and {} are of different {difference}", first_file.display(), file.display());
        }
    }
    if let Some([(label, a), (_, b)]) =
        shards.windows(2).find(|two| two[0].0.shard == two[1].0.shard)
    {
        ensure!(a != b, "shard {} is there twice, since its folder is named twice", label.shard);
        bail!("shard {} is there twice: {} and {}", label.shard, a.display(), b.display());
    }
    let with_runs = shards.iter().map(|shard| &shard.0.summary).filter(|own| own.tally.runs > 0);
    let calls_measure =
        Vec::from_iter(with_runs.filter_map(|own| Some(own.counted.as_ref()?.has_measure)));
    ensure!(
        calls_measure.iter().all(|&own| own == calls_measure[0]),
        "no run of some shards called `measure`, so those counted whole calls; call it in every run"
    );
    let count = first.shard.count;
    let is_missing =
        |&index: &u64| shards.binary_search_by_key(&index, |own| own.0.shard.index).is_err();
    let missing = (1..=count).filter(is_missing).map(|index| Shard { index, count }.to_string());
    match Vec::from_iter(missing.take(100)).as_slice() {
        [] => Ok(()),
        [one] => bail!("shard {one} is missing"),
        some => bail!("{} shards are missing: {}", count - shards.len() as u64, some.join(", ")),
    }
}

fn difference(a: &Label, b: &Label) -> Option<String> {
    let (ours, theirs) = (a.summary.origin.as_ref()?, b.summary.origin.as_ref()?);
    Some(match (&ours.inputs, &theirs.inputs) {
        _ if a.build != b.build => {
            "builds; sample each shard from one `cargo p2vlmc build`".to_owned()
        }
        (Inputs::Seeded(a), Inputs::Seeded(b)) if a != b => format!("seeds, {a} and {b}"),
        (Inputs::Corpus(a), Inputs::Corpus(b)) if a.files != b.files => {
            "files in the corpus".to_owned()
        }
        _ if a.runs != b.runs => format!("numbers of runs, {} and {}", a.runs, b.runs),
        _ if a.shard.count != b.shard.count => {
            format!("numbers of shards, {} and {}", a.shard.count, b.shard.count)
        }
        _ if a.only != b.only => "costs, by `--only`".to_owned(),
        _ if ours.limits != theirs.limits => "limits, `--max-steps` or `--timeout`".to_owned(),
        _ => return None,
    })
}
