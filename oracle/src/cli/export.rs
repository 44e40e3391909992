//! The command `export`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::output::{Output, is_free_for, note};
use super::planted;
use crate::blame::Listing;
use crate::campaign::worker::{Crew, Inquiry, Shown, Worker};
use crate::campaign::write_atomically;
use crate::corpus::input::{self, Source, invalid};
use crate::export::{File, Observed, REPORT, SCRIPT, SIGNATURE, needs_running};
use crate::harness::Mode;
use crate::paths::exact;
use crate::verdict::Verdict;

pub(super) fn export(path: &Path, out: &Path, crew: &Crew) -> Result<Output> {
    let Source { text, case } = input::read(path)?;
    planted::warn_of_absence(&crew.config, path, &case);
    let mut worker = crew.worker();
    let finding = match worker.check(&text, Mode::REPLAY, Inquiry::None)?.report.verdict {
        Verdict::Finding(finding) => finding,
        Verdict::Invalid { line, cause } => return Err(invalid(path, &text, line, &cause)),
        Verdict::Agreed => bail!(
            "{}: all witnesses agree, so there is nothing to export (was it found with --fault?)",
            path.display()
        ),
    };
    let refusal = || format!("{}: the case cannot be exported", path.display());
    // Wrong code may have damaged this process.
    worker.restart();
    let mut reproducer = worker.export(&text, &finding).with_context(refusal)?;
    check_folder(out, &reproducer.files)?;

    let mut observed = Observed { finding: &finding, script_output: None, disassembly: None };
    if reproducer.is_quick {
        observed.script_output = try_out(&reproducer.files).with_context(refusal)?;
    }
    if needs_running(&finding) {
        observed.disassembly = disassembly(&mut worker, &text)?;
    }
    // The report comes first, so that an export that is cut short can be repeated.
    let report = File { name: REPORT.into(), text: reproducer.report(&observed) };
    reproducer.files.insert(0, report);
    write(out, &reproducer.files)?;

    let names: Vec<&str> = reproducer.files.iter().map(|file| file.name.as_str()).collect();
    let json = json!({
        "path": exact(out),
        "files": names,
        "reproduced": observed.script_output.is_some(),
    });
    let paths = names.iter().map(|name| format!("{}\n", exact(out.join(name))));
    Ok(Output::ok(paths.collect(), json))
}

/// Only the files of an earlier export are overwritten.
fn check_folder(out: &Path, files: &[File]) -> Result<()> {
    if fs::read_to_string(out.join(REPORT)).is_ok_and(|report| report.ends_with(SIGNATURE)) {
        return Ok(());
    }
    for name in files.iter().map(|file| file.name.as_str()).chain([REPORT]) {
        let path = out.join(name);
        ensure!(is_free_for(&path, &[]), "{} is in the way; choose another --out", path.display());
    }
    Ok(())
}

fn write(folder: &Path, files: &[File]) -> Result<()> {
    for file in files {
        write_atomically(&folder.join(&file.name), &file.text)?;
    }
    let script = folder.join(SCRIPT);
    fs::set_permissions(&script, Permissions::from_mode(0o755))
        .with_context(|| format!("cannot make {} executable", script.display()))
}

/// Runs the script, and gives what it prints of the bug. That is nothing if it lacks a tool.
fn try_out(files: &[File]) -> Result<Option<String>> {
    let folder = tempfile::tempdir()?;
    write(folder.path(), files)?;
    let mut command = Command::new("bash");
    command.arg(SCRIPT).current_dir(&folder).stdin(Stdio::null());
    // The script runs in another folder, where a relative path means something else.
    if let Some(llc) = std::env::var_os("LLC").filter(|llc| llc.as_encoded_bytes().contains(&b'/'))
    {
        command.env("LLC", std::path::absolute(llc)?);
    }
    let ran = match command.output() {
        Ok(ran) => ran,
        Err(error) => {
            note(&format!("warning: {SCRIPT} is untried, since bash does not start: {error}"));
            return Ok(None);
        }
    };
    let printed = String::from_utf8_lossy(&[ran.stderr, ran.stdout].concat()).into_owned();
    match ran.status.code() {
        Some(0) => bail!(
            "it does not fail under llc and the driver. Either LLC is another build of LLVM, or it \
             takes the harness to see the failure; `sidexit explain` says more"
        ),
        Some(1) => Ok(Some(printed)),
        _ => {
            note(&format!("warning: {SCRIPT} cannot run here: {}", printed.trim_end()));
            Ok(None)
        }
    }
}

fn disassembly(worker: &mut Worker<'_>, text: &str) -> Result<Option<String>> {
    let Shown::Listed((units, _)) = worker.list(text, Listing::Asm)? else { return Ok(None) };
    let texts: Vec<String> =
        units.into_iter().map(|(heading, code)| format!("{heading}\n{code}")).collect();
    Ok(Some(texts.join("\n")))
}
