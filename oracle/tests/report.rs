//! The report, as a browser reads it. Needs `chromium` on the path.

mod common;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use common::{command, command_of, finish, sidexit};
use serde_json::Value;

/// If this ran, it would empty the page.
const COMMENT: &str = "</pre><script>document.body.remove()</script><img src=x.png> &lt;";
const FOLDER: &str = "<marquee id='a'>&amp; \"b\"";

/// The page as Chromium prints it once loaded. There, a `<` in text is always `&lt;`.
fn dom(page: &Path) -> String {
    let profile = tempfile::tempdir().unwrap();
    let mut chromium = command_of(
        "chromium",
        profile.path(),
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
         --disable-component-update --disable-sync --dump-dom",
    );
    chromium.arg(format!("--user-data-dir={}", profile.path().display()));
    chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    let output = chromium
        .arg(format!("file://{}", page.display()))
        .output()
        .expect("cannot start `chromium`");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// What lies inside each element that opens with `<{start}>`.
fn inside<'a>(dom: &'a str, start: &str) -> Vec<&'a str> {
    let end = format!("</{}>", start.split(' ').next().unwrap());
    dom.split(&format!("<{start}>")).skip(1).map(|rest| rest.split_once(&end).unwrap().0).collect()
}

/// The text of the first such element, which must hold no other.
fn text(dom: &str, start: &str) -> String {
    let inner = inside(dom, start)[0];
    assert!(!inner.contains('<'), "{inner}");
    inner.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

#[test]
fn a_browser_shows_the_whole_campaign_and_takes_no_text_for_markup() {
    let dir = tempfile::tempdir().unwrap();
    let ran = finish(
        command(dir.path(), "fuzz --json --seed 1 --fault cdq-for-cqo --first --out").arg(FOLDER),
    );
    assert_eq!(ran.status, 1, "{}", ran.err);
    let summary = ran.json();
    let finding = dir.path().join(summary["findings"][0]["path"].as_str().unwrap());
    let case = format!("# {COMMENT}\n{}", fs::read_to_string(&finding).unwrap());
    fs::write(&finding, &case).unwrap();

    let ran = finish(command(dir.path(), "report --json").arg(FOLDER));
    assert_eq!(
        (ran.status, &ran.json()["path"]),
        (0, &Value::from(format!("{FOLDER}/report.html")))
    );
    // Away from its folder, it has nothing to lean on.
    let page = dir.path().join("moved.html");
    fs::rename(dir.path().join(FOLDER).join("report.html"), &page).unwrap();
    let dom = dom(&page);

    assert_eq!(text(&dom, "title"), format!("sidexit: {FOLDER}"));
    assert_eq!(text(&dom, "h1"), format!("Campaign {FOLDER}"));
    assert_eq!(text(&dom, r#"pre class="case""#), case);

    let tags: Vec<&str> =
        dom.split('<').skip(1).map(|rest| rest.split_once('>').unwrap().0).collect();
    let names: BTreeSet<&str> = tags.iter().map(|tag| tag.split(' ').next().unwrap()).collect();
    for name in ["script", "img", "marquee", "link", "iframe", "object", "embed"] {
        assert!(!names.contains(name), "the page has a <{name}>");
    }
    for markup in tags.iter().chain(&inside(&dom, "style")) {
        assert!(
            ["src=", "href=", "url(", "@import"].iter().all(|link| !markup.contains(link)),
            "{markup}"
        );
    }

    let lines: Vec<_> = tags.iter().filter(|tag| tag.starts_with("polyline ")).collect();
    assert_eq!(lines.len(), 3);
    assert!(
        lines.iter().all(|line| line.matches(',').count() >= 2 && !line.contains("NaN")),
        "{lines:?}"
    );
    assert_eq!(inside(&dom, "figcaption")[2], "Findings: 1");

    let heat = inside(&dom, r#"table class="heat""#)[0];
    assert!(heat.contains(r#"title="int_lt, guard_true: "#), "{heat}");
    assert!(heat.contains("--heat:1.00") && heat.contains("--heat:0.00"), "{heat}");

    let missed = inside(inside(&dom, r#"ul class="missed""#)[0], "li");
    assert_eq!(Value::from(missed), summary["never_reached"]);

    let explanation = text(&dom, r#"pre class="explanation""#);
    assert!(explanation.contains(" cdq") && explanation.contains("Blame: emit"), "{explanation}");

    // The command must work as it is shown, quotes and all.
    let replay = format!(r#"sidexit() {{ "$0" "$@"; }}; {}"#, text(&dom, r#"pre class="command""#));
    let ran =
        finish(command_of("sh", dir.path(), "-c").args([&replay, env!("CARGO_BIN_EXE_sidexit")]));
    assert!(ran.status == 1 && ran.out.starts_with("finding"), "{replay}\n{}{}", ran.out, ran.err);
}

#[test]
fn a_campaign_of_no_cases_has_a_report() {
    let dir = tempfile::tempdir().unwrap();
    for args in ["fuzz --cases 0 --out empty", "report empty"] {
        assert_eq!(sidexit(dir.path(), args).status, 0);
    }
    let page = fs::read_to_string(dir.path().join("empty/report.html")).unwrap();
    assert!(page.contains("<li>int_add on i</li>") && !page.contains("NaN"), "{page}");
}

/// The table of ops. The lists of missed combinations have the same class, and no head.
fn op_table(page: &str) -> &str {
    let mut tables = inside(page, r#"table class="ops""#).into_iter();
    tables.find(|table| table.contains(">Promises</th>")).unwrap()
}

/// The op's row in the table of ops.
fn row<'a>(page: &'a str, op: &str) -> Option<&'a str> {
    inside(op_table(page), "tr").into_iter().find(|row| row.contains(&format!(">{op}<")))
}

#[test]
fn each_supported_op_is_shown_with_its_types_and_promises_reached_or_not() {
    let dir = tempfile::tempdir().unwrap();
    let page_after = |args: &str| {
        assert_eq!(
            sidexit(dir.path(), &format!("fuzz --seed 1 --jobs 1 {args} --out out")).status,
            0
        );
        assert_eq!(sidexit(dir.path(), "report out").status, 0);
        fs::read_to_string(dir.path().join("out/report.html")).unwrap()
    };
    let page = page_after("--subject cranelift --cases 0");
    let never = inside(row(&page, "int_add").unwrap(), r#"del title="never""#);
    for name in ["int_add", "i8", "i128", "i32xL", "nsw", "nuw"] {
        assert!(never.contains(&name), "{name} is not in {never:?}");
    }
    assert!(!never.contains(&"iN") && !never.contains(&"exact"), "{never:?}");
    for missed in ["int_add on i32xL", "int_add assuming nsw", "int_sext from i8"] {
        assert!(page.contains(&format!("<li>{missed}</li>")), "{missed}");
    }

    let page = page_after("--subject cranelift --cases 100");
    let table = op_table(&page);
    for reached in ["int_add", "i8", "i32xL", "in_range"] {
        assert!(table.contains(&format!(">{reached}</span>")), "{reached}");
    }

    fs::remove_dir_all(dir.path().join("out")).unwrap();
    let page = page_after("--cases 0");
    assert!(row(&page, "int_add").is_some_and(|row| !row.contains("xL")));
    assert_eq!(row(&page, "vec_splat"), None);
}

#[test]
fn a_bug_is_shown_with_its_versions_options_and_reproducer() {
    let dir = tempfile::tempdir().unwrap();
    let fuzz = "fuzz --seed 1 --jobs 1 --fault cdq-for-cqo --first --out out";
    assert_eq!(sidexit(dir.path(), fuzz).status, 1);
    // Our back end has no options, so the folder is given some.
    let stored = dir.path().join("out/campaign.json");
    let mut state: Value = serde_json::from_slice(&fs::read(&stored).unwrap()).unwrap();
    state["findings"][0]["known"] = true.into();
    state["findings"][0]["tried"] = serde_json::json!([
        { "option": "version", "default": "22", "fails": ["14", "<b>"], "passes": ["22"] },
    ]);
    fs::write(&stored, state.to_string()).unwrap();
    assert_eq!(sidexit(dir.path(), "report out").status, 0);

    let dom = dom(&dir.path().join("out/report.html"));
    assert!(text(&dom, r#"p class="versions""#).contains(env!("CARGO_PKG_VERSION")));
    assert_eq!(text(&dom, r#"span class="known""#), "known");
    let options = inside(&dom, r#"table class="options""#)[0];
    assert_eq!(inside(options, "td"), ["14, &lt;b&gt;", "22"]);
    let export = text(&dom, r#"pre class="export""#);
    let ran = sidexit(dir.path(), export.strip_prefix("sidexit ").unwrap());
    assert!(ran.status == 0 && dir.path().join("bug/run.sh").exists(), "{export}\n{}", ran.err);
}
