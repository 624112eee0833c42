//! Our own file for a network.

use crate::error::{bail, ensure};
use crate::regression::Regression;
use crate::{Definition, Error, Network, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const KIND: &str = "p2vlmc-network";
const VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct File<D, R, A> {
    kind: String,
    version: u32,
    variables: Vec<D>,
    /// Version 1 has none.
    #[serde(default = "Vec::new")]
    regressions: Vec<R>,
    #[serde(default)]
    annotations: A,
}

/// What every version has.
#[derive(Deserialize)]
struct Label {
    kind: Option<String>,
    version: Option<u32>,
}

impl Label {
    fn check(self) -> Result<()> {
        ensure!(
            self.kind.as_deref() == Some(KIND),
            "it is not a network: its `kind` is not `{KIND}`"
        );
        match self.version {
            Some(1..=VERSION) => Ok(()),
            Some(other) => bail!(
                "it has version {other}, but this p2vlmc reads up to version {VERSION}; update p2vlmc"
            ),
            None => bail!("it has no `version`"),
        }
    }
}

impl Network {
    /// Reads what [`Self::to_json`] wrote.
    pub fn from_json(text: &str) -> Result<Self> {
        let file: File<Definition, Regression, Value> =
            serde_json::from_str(text).map_err(|error| {
                // Another kind or version is the better explanation.
                let label = serde_json::from_str(text).map(Label::check);
                let damaged = || Error::Invalid(format!("its JSON is damaged: {error}"));
                label.ok().and_then(Result::err).unwrap_or_else(damaged)
            })?;
        Label { kind: Some(file.kind), version: Some(file.version) }.check()?;
        Ok(Self::new(file.variables)?
            .with_regressions(file.regressions)?
            .with_annotations(file.annotations))
    }

    /// Everything about the network, with the file's kind and version.
    pub fn to_json(&self) -> String {
        let file = File {
            kind: KIND.to_owned(),
            version: VERSION,
            variables: self.variables().iter().map(|variable| &variable.definition).collect(),
            regressions: self
                .variables()
                .iter()
                .flat_map(|variable| &variable.regressions)
                .collect(),
            annotations: self.annotations(),
        };
        serde_json::to_string(&file).expect("every key is text") + "\n"
    }
}
