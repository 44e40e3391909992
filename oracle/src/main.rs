fn main() {
    let mut h = sidexit::harness::Harness::new(Default::default()).unwrap();
    for f in std::env::args().skip(1) {
        match sidexit_backend::case::Case::parse(&std::fs::read_to_string(&f).unwrap()) {
            Ok(c) => { let r = h.check(&c); println!("{f}: {} {}", r.verdict, r.emulated) }
            Err(e) => println!("{f}:{e}"),
        }
    }
}
