//! Every planted fault is found, blamed on its stage and minimized to a case that needs it.

mod common;

use common::expect;
use sidexit::backend::faults::CATALOGUE;

#[test]
fn every_fault_is_found_blamed_and_minimized() {
    assert!(CATALOGUE.len() >= 58);
    let dir = tempfile::tempdir().unwrap();
    for fault in CATALOGUE {
        let planted = format!("--fault {}", fault.name);
        let args = format!("fuzz --json --first --seed 1 --cases 200000 {planted}");
        let summary = expect(&dir, &args, 1).json();
        let finding = &summary["findings"][0];
        assert_eq!(finding["stage"], fault.stage, "{}", fault.name);
        assert!(finding["ops"].as_u64().unwrap() <= 30, "{finding}");
        let path = finding["path"].as_str().unwrap();
        expect(&dir, &format!("run {path} {planted}"), 1);
        expect(&dir, &format!("run {path}"), 0);
    }
}
