//! The examples in `--help`, and completions for shells.

use crate::arguments::Cargo;
use crate::console;
use clap::{Args, Command};
use clap_cargo::style::HEADER;
use clap_complete::Shell;

/// Each is shown under the command that it starts with.
const EXAMPLES: &str = "\
list -p my-crate
sample
sample parse --runs 100000 --max-steps 1000000
sample parse --only instructions,allocations
sample parse --runs 100000 --shard 2/8 --dir shards
build parse -o built
merge shards --dir results
import logins sessions.txt --dir results
import orders log.csv --case order --activity step --dir results
fit
fit parse --alpha 0.9
compare parse --cost allocations
run
run parse --runs 20000 --json
dist parse --above 5000
dist sort --by length
dist sort --by length --at 1000000
hotspots parse --tail 0.99
hotspots parse --cost allocations
hotspots sort --by length
tail parse
tail parse --cost allocations --to 1e-12
worst parse
worst documents --seconds 60
replay parse --run 7
replay parse --input costliest-steps.tape
diff --base main
diff parse --base HEAD --flamegraph grown.svg
diff --save baseline.json
diff --against baseline.json --tolerance 2
report --open
export parse --format drn -o parse.drn
export parse --format flamegraph --tail 0.99 -o tail.svg
properties parse -o runs.csv
net learn runs.csv -o net.json -o net.svg
net query net.json --target steps --given length=120 --above 5000
net watch net.json --target steps --json
net export net.json -o net.bif
automata check bridge.xml
automata check bridge.xml --query 'Pr[<=30](<> Car.END)' --runs 100000
automata sample bridge.xml --runs 10000 --until 100 --time Car.END -o runs.csv
completions zsh";

pub const COMPLETION_FILES: &str = "\
Save it as:
  bash  ~/.local/share/bash-completion/completions/cargo-p2vlmc
  zsh   _cargo-p2vlmc, in a folder of $fpath
  fish  ~/.config/fish/conf.d/cargo-p2vlmc.fish";

/// Adds the examples, and hides cargo's flags where they mean nothing.
pub fn with_help(command: Command) -> Command {
    let command = command.mut_subcommands(|command| with_examples(command, ""));
    let command = ["net", "automata"]
        .into_iter()
        .fold(command, |command, name| command.mut_subcommand(name, without_cargo));
    command.color(console::colour_for_help())
}

/// A global flag does not replace one that the command has already. So these hidden copies take the
/// place of cargo's flags, and `net query` keeps its own `--target`. `-q` is `automata check`'s `--query`.
fn without_cargo(command: Command) -> Command {
    let flags = Cargo::augment_args(Command::new(""));
    command
        .args(flags.get_arguments().map(|flag| flag.clone().hide(true)))
        .mut_arg("quiet", |quiet| quiet.short(None))
}

fn with_examples(command: Command, parent: &str) -> Command {
    let words = format!("{parent}{} ", command.get_name());
    let examples = EXAMPLES.lines().filter(|example| format!("{example} ").starts_with(&words));
    let examples: String = examples.map(|example| format!("\n  cargo p2vlmc {example}")).collect();
    let notes = command.get_after_help().map(|notes| format!("{notes}\n\n")).unwrap_or_default();
    let command = command.after_help(format!("{notes}{HEADER}Examples:{HEADER:#}{examples}"));
    command.mut_subcommands(|command| with_examples(command, &words))
}

/// cargo's own completions for bash and zsh pass `cargo p2vlmc` on to ours. Those for fish do not.
const FISH_THROUGH_CARGO: &str = r#"complete -c cargo -n '__fish_seen_subcommand_from p2vlmc' -f \
    -a '(complete -C (commandline -cp | string replace -r "^.*?\sp2vlmc" cargo-p2vlmc))'"#;

pub fn completion_script(shell: Shell, mut command: Command) -> String {
    // With a hyphen in the name, clap's script for bash never finds a subcommand's options.
    let name = if shell == Shell::Bash { "cargo_p2vlmc" } else { "cargo-p2vlmc" };
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, name, &mut script);
    if shell == Shell::Fish {
        script.extend(FISH_THROUGH_CARGO.bytes());
    }
    String::from_utf8_lossy(&script).replace(" cargo_p2vlmc\n", " cargo-p2vlmc\n")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command_line as command;

    #[test]
    fn every_example_parses() {
        for example in EXAMPLES.lines() {
            // What is between quotes is one word.
            let parts = example.split('\'').enumerate();
            let words = parts.flat_map(|(at, part)| part.split(move |c| c == ' ' && at % 2 == 0));
            let words = ["p2vlmc"].into_iter().chain(words.filter(|word| !word.is_empty()));
            command()
                .try_get_matches_from(words)
                .unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }

    #[test]
    fn bash_completes_a_subcommand_s_options() {
        let ask =
            "complete -p cargo-p2vlmc; COMP_WORDS=(cargo-p2vlmc net learn --pri); COMP_CWORD=3
            _cargo_p2vlmc cargo-p2vlmc --pri learn; echo $COMPREPLY";
        let mut script = tempfile::NamedTempFile::new().unwrap();
        std::io::Write::write_all(
            &mut script,
            (completion_script(Shell::Bash, command()) + ask).as_bytes(),
        )
        .unwrap();
        let output = std::process::Command::new("bash").arg(script.path()).output().unwrap();
        assert!(output.stdout.ends_with(b"-F _cargo_p2vlmc cargo-p2vlmc\n--prior\n"), "{output:?}");
    }

    #[test]
    fn only_commands_that_use_cargo_list_its_flags() {
        let lists_them = |words: &str| {
            let help = command().try_get_matches_from(words.split(' ')).unwrap_err();
            help.to_string().contains("--manifest-path")
        };
        assert!(lists_them("p2vlmc fit -h"));
        assert!(!lists_them("p2vlmc net learn -h") && !lists_them("p2vlmc automata -h"));
    }

    #[test]
    fn no_flag_of_cargo_s_clashes_with_a_command_s_own() {
        command().debug_assert();
    }

    #[test]
    fn every_command_has_an_example() {
        let all = command();
        let below = all.get_subcommands().flat_map(Command::get_subcommands);
        for command in all.get_subcommands().chain(below) {
            let help = command.get_after_help().unwrap().to_string();
            assert!(help.contains("\n  cargo p2vlmc "), "{}", command.get_name());
        }
    }
}
