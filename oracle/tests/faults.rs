//! Every planted fault is found, blamed on its stage and made small, and its case passes without it.

mod common;

use sidexit::backend::faults::CATALOGUE;

#[test]
fn every_fault_is_found_blamed_and_minimized() {
    assert_eq!(CATALOGUE.len(), 49);
    let dir = tempfile::tempdir().unwrap();
    for fault in CATALOGUE {
        let sidexit = |args: String| common::sidexit(dir.path(), &args);
        let found =
            sidexit(format!("fuzz --json --first --seed 1 --cases 200000 --fault {}", fault.name));
        let finding = &found.json()["findings"][0];
        assert_eq!(
            (found.status, finding["stage"].as_str()),
            (1, Some(fault.stage)),
            "{}",
            fault.name
        );
        assert!(finding["ops"].as_u64().unwrap() <= 30, "{finding}");
        let path = finding["path"].as_str().unwrap();
        assert_eq!(
            sidexit(format!("run {path} --fault {}", fault.name)).status,
            1,
            "{}",
            fault.name
        );
        assert_eq!(sidexit(format!("run {path}")).status, 0, "{}", fault.name);
    }
}
