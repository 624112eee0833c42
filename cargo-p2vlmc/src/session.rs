//! What every command starts from: the project, its workloads and the store, each found when needed.

use crate::arguments::Common;
use crate::status::Status;
use crate::store::Store;
use crate::{advice, built, console};
use anyhow::{Result, bail, ensure};
use p2vlmc_recorder::{BuildNews, BuildOptions, FullName, Project, Workload, names};
use serde::Serialize;
use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::rc::Rc;

/// Each job takes two descriptors, of the 1,024 that many systems allow.
const MAX_JOBS: usize = 256;

pub struct Session {
    common: Rc<Common>,
    build_options: BuildOptions,
    pub jobs: usize,
    project: OnceCell<Project>,
    workloads: OnceCell<Option<Vec<Workload>>>,
    /// For each traced executable that has been built again with no probes: that one, or why there is none.
    plain: RefCell<BTreeMap<PathBuf, Result<PathBuf, String>>>,
}

/// A result, for people and for programs.
pub trait Report: Serialize + Display {}
impl<T: Serialize + Display> Report for T {}

impl Session {
    pub fn new(common: Common) -> Result<Self> {
        let jobs = common
            .jobs
            .or_else(|| std::thread::available_parallelism().ok())
            .map_or(1, usize::from)
            .min(MAX_JOBS);
        // SAFETY: a plain system call. A limit on the size of files is then an error like a full disk.
        unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
        rayon::ThreadPoolBuilder::new().num_threads(jobs).use_current_thread().build_global()?;
        Ok(Self {
            build_options: common.build_options(),
            common: Rc::new(common),
            jobs,
            project: OnceCell::new(),
            workloads: OnceCell::new(),
            plain: RefCell::default(),
        })
    }

    /// A session for the same packages as a git revision has them.
    pub fn at_revision(&self, revision: &str) -> Result<Self> {
        let project = self.project()?.at_revision(revision)?;
        console::status(
            "Comparing",
            format!("with {revision} ({:.10})", project.commit().unwrap_or_default()),
        );
        Ok(Self {
            common: self.common.clone(),
            build_options: self.build_options.clone(),
            jobs: self.jobs,
            project: project.into(),
            workloads: OnceCell::new(),
            plain: RefCell::default(),
        })
    }

    pub fn store(&self) -> Result<Store> {
        let directory = match &self.common.dir {
            Some(directory) => directory.clone(),
            None if self.common.cargo.built.is_some() => {
                bail!("`--built` needs `--dir`, for the results")
            }
            None => self.project()?.target_directory().join("p2vlmc"),
        };
        Ok(Store { directory })
    }

    fn project(&self) -> Result<&Project> {
        match self.project.get() {
            Some(project) => Ok(project),
            None => Project::find(self.build_options.clone())
                .map(|found| self.project.get_or_init(|| found)),
        }
    }

    /// Every workload, of which there must be one.
    pub fn all_workloads(&self) -> Result<&[Workload]> {
        let all = self.workloads_if_any()?;
        ensure!(
            !all.is_empty(),
            "there is no workload; mark a function with `#[workload]`, or give a traced function's \
             arguments distributions, as in `#[trace_locations(n = 0..100)]`. One behind a feature \
             needs `--features`"
        );
        Ok(all)
    }

    /// The first call builds them.
    pub fn workloads_if_any(&self) -> Result<&[Workload]> {
        if self.workloads.get().is_none() {
            let built = match &self.common.cargo.built {
                Some(folder) => built::read_list(folder),
                None => self.project().and_then(build),
            };
            match built {
                Ok(built) => drop(self.workloads.set(Some(built))),
                Err(error) => {
                    drop(self.workloads.set(None));
                    return Err(error);
                }
            }
        }
        match self.workloads.get() {
            Some(Some(workloads)) => Ok(workloads),
            _ => bail!("the workloads could not be built"),
        }
    }

    /// The same workload in the build with no probes. The first call for its target builds that.
    pub fn plain(&self, workload: &Workload) -> Result<Workload> {
        let build = || match &self.common.cargo.built {
            Some(_) => built::plain_beside(&workload.executable),
            None => self.project()?.build_plain(workload),
        };
        let mut known = self.plain.borrow_mut();
        let built = known
            .entry(workload.executable.clone())
            .or_insert_with(|| build().map_err(|error| format!("{error:#}")));
        Ok(Workload { executable: built.clone().map_err(anyhow::Error::msg)?, ..workload.clone() })
    }

    /// The workload with this name, or all of them.
    pub fn workloads(&self, name: Option<&str>) -> Result<Vec<&Workload>> {
        let all = self.all_workloads()?;
        let Some(name) = name else {
            return Ok(all.iter().collect());
        };
        match names::find(name, all, |workload| &workload.full_name)? {
            Some(workload) => Ok(vec![workload]),
            None => bail!(
                "there is no workload `{name}`; choose from {}",
                names::listed(all, |w| &w.full_name)
            ),
        }
    }

    /// The stored sample with this name, or all of them, in the selected packages.
    pub fn stored(&self, store: &Store, name: Option<&str>) -> Result<Vec<FullName>> {
        let mut all = store.names()?;
        // With `--dir` there may be no project to ask.
        if self.common.dir.is_some() {
            all.retain(|stored| {
                stored.package().is_none_or(|own| self.build_options.may_select(own))
            });
        } else {
            let project = self.project()?;
            all.retain(|stored| stored.package().is_none_or(|own| project.has_selected(own)));
        }
        if all.is_empty() {
            let (folder, sample) =
                (store.directory.display(), Vec::from_iter(["sample"].into_iter().chain(name)));
            let merge = advice::command(&["merge", &store.directory.to_string_lossy()]);
            ensure!(
                store.shards()?.is_empty(),
                "{folder} has only shards; join them with `{merge}` first"
            );
            bail!("there is no sample in {folder}; run `{}` first", advice::command(&sample));
        }
        let Some(name) = name else {
            return Ok(all);
        };
        match names::find(name, &all, |stored| stored)? {
            Some(stored) => Ok(vec![stored.clone()]),
            None => bail!(
                "there is no sample of `{name}`; run `{}`, or choose from {}",
                advice::command(&["sample", name]),
                names::listed(&all, |stored| stored)
            ),
        }
    }

    pub fn print(&self, report: &impl Report) -> Result<()> {
        match self.common.json {
            true => console::print(serde_json::to_string(report)?)?,
            false => console::print(report)?,
        }
        Ok(())
    }

    /// Whether the workspace has this package, but the flags or the folder do not select it.
    pub fn leaves_out(&self, package: &str) -> bool {
        self.project
            .get()
            .is_some_and(|project| project.has_member(package) && !project.has_selected(package))
    }

    pub fn profile(&self) -> &str {
        self.build_options.profile()
    }

    pub fn prints_json(&self) -> bool {
        self.common.json
    }

    /// Does `work` for each item, and goes on after an error unless the build has failed.
    pub fn each<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        mut work: impl FnMut(T) -> Result<Status>,
    ) -> Status {
        let mut worst = Status::Done;
        for item in items {
            worst = worst.max(work(item).unwrap_or_else(|error| console::error(&error)));
            if matches!(self.workloads.get(), Some(None)) {
                break;
            }
        }
        worst
    }
}

fn build(project: &Project) -> Result<Vec<Workload>> {
    let mut progress = None;
    project.build(|news| match news {
        BuildNews::Searching { package } => {
            progress = Some(console::progress("Building", &format!("the other targets of {package}"), None));
        }
        BuildNews::Searched { package, broken } => {
            progress = None;
            for flag in broken {
                console::warn(format!("`{flag}` of `{package}` does not compile, and is left out: its source shows no workload"));
            }
        }
    })
}
