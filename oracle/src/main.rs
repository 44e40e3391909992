fn main() {
    let mut h = sidexit::harness::Harness::new(Default::default()).unwrap();
    let mut g = sidexit::generate::Generator::new();
    let n: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let (mut bad, mut ops, mut runs, mut ex) = (0, 0,0,0);
    for i in 0..n {
        let c = g.numbered(1, i, None);
        let r = h.check(&c); ops += c.op_count(); runs += r.native_runs; ex+=r.ops_executed;
        if r.verdict.to_string() != "all witnesses agree" || !r.emulated { bad += 1; if bad < 25 { println!("{i} {} {:?} {}", c.op_count(), r.verdict, r.emulated); std::fs::write(format!("/tmp/bad{i}.trace"), c.to_string()).unwrap(); } }
    }
    println!("bad {bad} ops {} runs {} ex {}", ops as u64/n, runs/n, ex/n);
}
