//! The subjects that a harness knows, and the one that the present case names.

use sidexit_ir::case::{Case, Settings};
use sidexit_ir::{Line, Target};

use crate::subject::{OWN_NAME, Subject, Support};
use crate::witness::interpreter::Invalid;

pub(crate) struct Subjects {
    all: Vec<Box<dyn Subject>>,
    present: usize,
    /// What the present subject supports on `target`. A subject may load a compiler to find that
    /// out, so only one that is in use is asked.
    support: Support,
    target: Target,
}

impl Subjects {
    pub fn new(all: Vec<Box<dyn Subject>>) -> Subjects {
        let support = all[0].support_for(Target::HOST);
        Subjects { all, present: 0, support, target: Target::HOST }
    }

    pub fn add(&mut self, subject: Box<dyn Subject>) {
        self.all.push(subject);
    }

    /// It hides any other of its name.
    pub fn add_in_front(&mut self, subject: Box<dyn Subject>) {
        self.all.insert(0, subject);
        self.present += 1;
    }

    pub fn present(&self) -> &dyn Subject {
        &*self.all[self.present]
    }

    pub fn present_mut(&mut self) -> &mut dyn Subject {
        &mut *self.all[self.present]
    }

    pub fn all_mut(&mut self) -> &mut [Box<dyn Subject>] {
        &mut self.all
    }

    pub fn support(&self) -> &Support {
        &self.support
    }

    fn position(&self, settings: &Settings) -> Result<usize, String> {
        let name = settings.subject.as_deref().unwrap_or(OWN_NAME);
        self.all.iter().position(|subject| subject.name() == name).ok_or_else(|| {
            let names: Vec<&str> = self.all.iter().map(|subject| subject.name()).collect();
            format!(
                "no subject is named {name}; there are {}. If {name} is a compiler in another \
                 process, pass --subject-cmd with the command that starts its adapter",
                names.join(", ")
            )
        })
    }

    /// What the subject that `settings` name supports, if it takes them.
    pub fn support_for(&self, settings: &Settings) -> Result<Support, String> {
        let subject = &*self.all[self.position(settings)?];
        let support = subject.support_for(settings.options.target);
        self.check_settings(subject, &support, settings)?;
        Ok(support)
    }

    /// The same, whether or not it takes them and is installed.
    pub fn stated_support(&self, settings: &Settings) -> Result<Support, String> {
        Ok(self.all[self.position(settings)?].support_for(settings.options.target))
    }

    /// Says what to install, if the subject that `settings` name is known and lacks its compiler.
    pub fn check_installed(&self, settings: &Settings) -> Result<(), String> {
        match self.position(settings) {
            Ok(position) => self.all[position].check_installed(settings),
            Err(_) => Ok(()),
        }
    }

    pub fn version(&self, settings: &Settings) -> Option<String> {
        self.all[self.position(settings).ok()?].version(settings)
    }

    pub fn sources(&self, settings: &Settings) -> Option<Vec<std::path::PathBuf>> {
        self.all[self.position(settings).ok()?].sources(settings)
    }

    /// Makes the subject of `case` the present one, if it can take the case.
    pub fn choose(&mut self, case: &Case) -> Result<(), Invalid> {
        let unplaced = |cause: String| Invalid { line: Line::default(), cause };
        let position = self.position(&case.settings).map_err(unplaced)?;
        let target = case.settings.options.target;
        if position != self.present || target != self.target {
            self.support = self.all[position].support_for(target);
            self.present = position;
            self.target = target;
        }
        self.check_settings(self.present(), &self.support, &case.settings).map_err(unplaced)?;
        self.support.check_steps(case).map_err(|Invalid { line, cause }| {
            let others = self.that_have(target, |support| support.check_steps(case).is_ok());
            Invalid {
                line,
                cause: format!("the subject {} {cause}{others}", self.present().name()),
            }
        })
    }

    fn check_settings(
        &self,
        subject: &dyn Subject,
        support: &Support,
        settings: &Settings,
    ) -> Result<(), String> {
        let target = settings.options.target;
        support.check_settings(settings).map_err(|cause| {
            let name = subject.name();
            if support.targets.contains(&target) {
                return format!("the subject {name} {cause}");
            }
            let others = self.that_have(target, |_| true);
            let own: Vec<&str> = support.targets.iter().map(|target| target.name()).collect();
            format!("the subject {name} {cause}{others}. It takes --target {}", own.join(" or "))
        })?;
        subject.check_installed(settings)
    }

    /// The end of a message, which names the subjects that have `target` and are `able`.
    fn that_have(&self, target: Target, able: impl Fn(&Support) -> bool) -> String {
        let mut names = Vec::new();
        for subject in &self.all {
            let support = subject.support_for(target);
            if support.targets.contains(&target) && able(&support) {
                names.push(subject.name());
            }
        }
        if names.is_empty() {
            return String::new();
        }
        format!("; subjects that do: {}", names.join(", "))
    }
}
