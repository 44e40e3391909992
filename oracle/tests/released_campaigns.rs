//! Campaign folders that earlier versions wrote still resume, report and merge.
//!
//! The fixtures stand for folders that users already have, so they are never written again. Each
//! holds the first cases of shard 0/2 with seed 1.

mod common;

use std::fs;
use std::path::Path;

use common::{assert_holds, command_of, expect, sidexit};
use serde_json::Value;
use tempfile::TempDir;

fn state(dir: &TempDir, folder: &str) -> Value {
    serde_json::from_slice(&fs::read(dir.path().join(folder).join("campaign.json")).unwrap())
        .unwrap()
}

/// Copies a fixture to `old` in a new folder.
fn copy_of(fixture: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(fixture);
    assert!(command_of("cp", dir.path(), "-R").arg(source).arg("old").status().unwrap().success());
    dir
}

#[track_caller]
fn assert_reports(dir: &TempDir, folder: &str, parts: &[&str]) {
    expect(dir, &format!("report {folder}"), 0);
    let page = fs::read_to_string(dir.path().join(folder).join("report.html")).unwrap();
    assert_holds(&page, parts);
    assert!(!page.contains("cannot be read"), "{page}");
}

/// `shown` is what each report must hold.
#[track_caller]
fn assert_resumes_reports_and_merges(dir: &TempDir, options: &str, shown: &[&str]) {
    let stored = state(dir, "old");
    let stored_cases = stored["totals"]["cases"].as_u64().unwrap();
    assert_reports(dir, "old", shown);

    // Shard 1 starts at case 250.
    let new = format!("fuzz --json {options} --seed 1 --shard 1/2 --cases 255 --out new");
    assert_eq!(sidexit(dir.path(), &new).json()["cases"], 5);
    for folders in ["old new", "new old"] {
        let merged = expect(dir, &format!("merge {folders} --out all --json"), 0).json();
        assert_eq!(merged["cases"], stored_cases + 5);
    }

    let resume = format!("fuzz --json {options} --shard 0/2 --cases 40 --out old");
    let resumed = sidexit(dir.path(), &resume).json();
    assert_eq!(resumed["seed"], 1, "{resumed}");
    // Another build ran the stored cases, so this one runs them again.
    assert_eq!(resumed["new_cases"], 40);
    assert_eq!(resumed["cases"], stored_cases + 40);
    assert!(resumed["runs"].as_u64() > stored["totals"]["runs"].as_u64());
    for (position, finding) in stored["findings"].as_array().unwrap().iter().enumerate() {
        for key in ["stage", "evidence", "first_case"] {
            assert_eq!(resumed["findings"][position][key], finding[key]);
        }
        assert_eq!(resumed["findings"][position]["fixed"], false);
    }

    let merged = expect(dir, "merge old new --out all --json", 0).json();
    assert_eq!(merged["cases"], stored_cases + 45);
    assert_eq!(merged["build_cases"], 45);
    assert_reports(dir, "all", shown);
}

#[test]
fn a_folder_of_our_back_end_with_a_finding_still_works() {
    for fixture in ["campaign-v1", "release-1-sidexit"] {
        let dir = copy_of(fixture);
        expect(&dir, "run old/findings --fault cdq-for-cqo", 1);
        let shown = ["the machine code for div is wrong"];
        assert_resumes_reports_and_merges(&dir, "--fault cdq-for-cqo", &shown);
    }
}

#[test]
fn a_folder_of_cranelift_still_works_though_what_it_lacks_has_changed() {
    let dir = copy_of("release-1-cranelift");
    assert_resumes_reports_and_merges(&dir, "--subject cranelift", &["Subject cranelift"]);
}

#[test]
fn a_folder_of_the_second_release_keeps_its_patterns_and_has_its_findings_replayed() {
    let dir = copy_of("release-2-llvm");
    let options = "--subject llvm --option version=14 --target aarch64";
    assert_resumes_reports_and_merges(&dir, options, &["int_mul_high on aarch64"]);
}

#[test]
fn a_finding_with_no_case_left_is_not_taken_for_fixed() {
    let dir = copy_of("release-1-sidexit");
    fs::remove_dir_all(dir.path().join("old/findings")).unwrap();
    let resume = "fuzz --json --fault cdq-for-cqo --shard 0/2 --cases 1 --out old";
    let finding = &expect(&dir, resume, 1).json()["findings"][0];
    assert!(finding["removed"] == true && finding["fixed"] == false, "{finding}");
}

#[test]
fn memory_that_a_case_itself_takes_is_no_hang_of_the_compiler() {
    let dir = copy_of("release-1-sidexit");
    // Its witnesses take 700 MB between them.
    let hungry = "array a i8 16000000
        array b i8 16000000
        array c i8 16000000
        loop main [i0]
        p1 = new_array_clear(i0, descr=i64)
        finish(p1)
        run main(4000000)
        run main(4000000)";
    fs::write(dir.path().join("old/findings/emit-d58b3153.trace"), hungry).unwrap();
    let resume = "fuzz --json --fault cdq-for-cqo --shard 0/2 --cases 0 --out old";
    let summary = expect(&dir, resume, 0).json();
    assert_eq!(summary["findings"][0]["fixed"], true);
}

#[test]
fn what_a_subject_lacked_is_no_option_that_must_match() {
    let dir = copy_of("release-1-cranelift");
    let mut stored = state(&dir, "old");
    stored["recipe"]["lacking"] = ["int_add", "no_such_op"].as_slice().into();
    fs::write(dir.path().join("old/campaign.json"), stored.to_string()).unwrap();
    assert_resumes_reports_and_merges(&dir, "--subject cranelift", &[]);
    assert_ne!(state(&dir, "old")["recipe"]["lacking"], stored["recipe"]["lacking"]);
}
