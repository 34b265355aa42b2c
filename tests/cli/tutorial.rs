//! What a new user follows or copies: the tutorial, the workflow, the completions and the grammar.

use std::path::Path;
use std::process::Command;

use crate::text;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(ROOT).join(path)).unwrap()
}

/// The blocks of the tutorial that are in this language.
fn blocks(language: &str) -> Vec<String> {
    let (page, opening) = (read("docs/tutorial.md"), format!("```{language}\n"));
    let blocks = page.split(&opening).skip(1);
    blocks
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}

/// Gives the exit status and the output of a shell command that finds `cohesim` on its path.
fn shell(command: &str, folder: &Path) -> (i32, String) {
    let binaries = Path::new(env!("CARGO_BIN_EXE_cohesim")).parent().unwrap();
    let output = Command::new("bash")
        .args(["-c", command])
        .env(
            "PATH",
            format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()),
        )
        .env(
            "COHESIM_CACHE",
            concat!(env!("CARGO_TARGET_TMPDIR"), "/certificates"),
        )
        .current_dir(folder)
        .output()
        .unwrap();
    let both = [output.stdout, output.stderr].concat();
    (
        output.status.code().unwrap(),
        String::from_utf8(both).unwrap(),
    )
}

/// Runs the tutorial with this folder as its trace, and gives the folder in which it ran.
fn follow(trace: &str) -> tempfile::TempDir {
    let (folder, trace) = (tempfile::tempdir().unwrap(), Path::new(ROOT).join(trace));
    assert!(trace.is_dir(), "{} is missing", trace.display());
    std::os::unix::fs::symlink(trace, folder.path().join("matrixmul")).unwrap();
    std::fs::write(folder.path().join("through.coh"), &blocks("coh")[0]).unwrap();
    for name in ["ring.ptx", "ring.toml"] {
        std::fs::write(
            folder.path().join(name),
            read(&format!("examples/ring/{name}")),
        )
        .unwrap();
    }
    assert!(read("examples/ring/ring.cu").ends_with(&blocks("cuda")[0]));
    assert_eq!(read("examples/ring/ring.toml"), blocks("toml")[0]);
    let transcript = blocks("console").concat();
    let steps: Vec<_> = transcript.split("$ ").skip(1).collect();
    assert!(steps.len() >= 10);
    for step in steps {
        let (command, shown) = step.split_once('\n').unwrap();
        let (status, output) = shell(command, folder.path());
        assert_eq!(
            status,
            i32::from(shown.contains("violated")),
            "{command}\n{output}"
        );
        let mut rest = output.as_str();
        for piece in shown.split(['\n', '…']).map(str::trim) {
            let found = rest.split_once(piece);
            rest = found
                .unwrap_or_else(|| panic!("{command}: no `{piece}` in\n{output}"))
                .1;
        }
    }
    folder
}

#[test]
fn the_tutorial_and_then_the_workflow_run_as_written() {
    let folder = follow("simulator-bridge/workloads/tests/samples");
    let workflow = read("examples/github-actions.yml");
    let commands = workflow
        .lines()
        .filter_map(|line| line.trim().strip_prefix("run: cohesim "));
    let commands: Vec<_> = commands.collect();
    assert_eq!(commands.len(), 3);
    for command in commands {
        let command = command.replace("stress ", "stress --programs 40 ");
        let script = format!("PROTOCOL=through.coh GITHUB_RUN_NUMBER=1; cohesim {command}");
        let (status, output) = shell(&script, folder.path());
        assert_eq!(status, 0, "{command}\n{output}");
    }
}

#[test]
#[ignore = "needs traces/ in COHESIM_CORPORA"]
fn the_tutorial_runs_on_its_public_trace() {
    let corpora = std::env::var("COHESIM_CORPORA").unwrap();
    follow(&format!("{corpora}/traces/matrixmul-v4"));
}

#[test]
#[ignore = "needs the registry, for the crates of other platforms"]
fn the_rust_that_the_readme_asks_for_builds_every_locked_dependency() {
    let minor = |version: &str| version.split('.').nth(1).unwrap().parse::<u32>().unwrap();
    let ours = env!("CARGO_PKG_RUST_VERSION");
    assert!(read("README.md").contains(&format!("Rust {ours} or later")));
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--locked", "--format-version=1"]);
    let output = cargo.current_dir(ROOT).output().unwrap();
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter();
    let needs = packages.filter_map(|it| Some((it["rust_version"].as_str()?, &it["name"])));
    let (newest, package) = needs.max_by_key(|(version, _)| minor(version)).unwrap();
    assert!(
        minor(newest) <= minor(ours),
        "{package} needs Rust {newest}"
    );
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = "eval \"$(cohesim completions bash)\"
        COMP_WORDS=(cohesim compare --swe); COMP_CWORD=2
        _cohesim cohesim --swe compare; echo \"${COMPREPLY[@]}\"";
    assert_eq!(shell(script, Path::new(ROOT)), (0, "--sweep\n".to_owned()));
    assert!(text(&["completions", "zsh"], 0).starts_with("#compdef cohesim"));
}

#[test]
fn the_grammar_knows_each_word_that_begins_a_line_of_the_library() {
    let grammar = read("editors/vscode/coh.tmLanguage.json");
    let grammar: serde_json::Value = serde_json::from_str(&grammar).unwrap();
    let patterns = grammar["patterns"].as_array().unwrap().iter();
    let patterns = patterns.map(|it| it["match"].as_str().unwrap());
    let known: Vec<_> = patterns.flat_map(|it| it.split(['(', '|', ')'])).collect();
    for (name, source) in cohesim_specs::PROTOCOLS.iter() {
        // A lower-case word that another word follows can only be a keyword.
        for pair in source
            .lines()
            .filter_map(|line| line.trim().split_once(' '))
        {
            if pair.0.chars().all(|c| c.is_ascii_lowercase())
                && pair.1.starts_with(char::is_alphabetic)
            {
                assert!(known.contains(&pair.0), "{name}: {}", pair.0);
            }
        }
    }
}
