//! A libLLVM in this process, behind its C API. All of the subject's `unsafe` is here.
//!
//! LLVM's switches hold for the whole library, so one lock covers setting them and compiling. Each
//! module gets a context of its own, since a context never frees its types and constants.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_uint, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use super::invocation::{Architecture, Invocation};

/// One of LLVM's objects.
type Handle = *mut c_void;
/// A string that LLVM allocated.
type Message = *mut c_char;
type Text = *const c_char;
type DiagnosticHandler = extern "C" fn(Handle, *mut c_void);

const OBJECT_FILE: c_int = 1;
const POSITION_INDEPENDENT: c_int = 2;
const DEFAULT_CODE_MODEL: c_int = 0;
const RETURN_STATUS: c_int = 2;
const ERROR: c_int = 0;
const WARNING: c_int = 1;

/// `llvm::cl::ResetAllOptionOccurrences()`. Without it, LLVM 14 takes each switch only once.
const RESET_SWITCHES: &str = "_ZN4llvm2cl25ResetAllOptionOccurrencesEv";

/// A target machine takes longer to make than a small function to compile, so this many are kept.
const MAX_MACHINES: usize = 128;

macro_rules! c_api {
    ($(fn $name:ident($($arg:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        struct Api {
            $($name: unsafe extern "C" fn($($arg),*) $(-> $result)?,)*
        }

        impl Api {
            fn find(library: &libloading::Library) -> Result<Api, libloading::Error> {
                // SAFETY: these are the signatures in LLVM's headers, from version 14 on.
                unsafe { Ok(Api { $($name: *library.get(stringify!($name).as_bytes())?,)* }) }
            }
        }
    };
}

c_api! {
    fn LLVMContextCreate() -> Handle;
    fn LLVMContextDispose(Handle);
    fn LLVMContextSetDiagnosticHandler(Handle, DiagnosticHandler, *mut c_void);
    fn LLVMCreateMemoryBufferWithMemoryRangeCopy(Text, usize, Text) -> Handle;
    fn LLVMCreateTargetMachine(Handle, Text, Text, Text, c_int, c_int, c_int) -> Handle;
    fn LLVMDisposeMemoryBuffer(Handle);
    fn LLVMDisposeMessage(Message);
    fn LLVMDisposeTargetMachine(Handle);
    fn LLVMGetBufferSize(Handle) -> usize;
    fn LLVMGetBufferStart(Handle) -> *const u8;
    fn LLVMGetDiagInfoDescription(Handle) -> Message;
    fn LLVMGetDiagInfoSeverity(Handle) -> c_int;
    fn LLVMGetHostCPUFeatures() -> Message;
    fn LLVMGetTargetFromTriple(Text, *mut Handle, *mut Message) -> c_int;
    fn LLVMParseCommandLineOptions(c_int, *const Text, Text);
    fn LLVMParseIRInContext(Handle, Handle, *mut Handle, *mut Message) -> c_int;
    fn LLVMTargetMachineEmitToMemoryBuffer(Handle, Handle, c_int, *mut Message, *mut Handle)
        -> c_int;
    fn LLVMVerifyModule(Handle, c_int, *mut Message) -> c_int;
}

impl Api {
    /// Copies a message, and frees it.
    ///
    /// # Safety
    /// `message` is null, or a string from this library that nothing else frees.
    unsafe fn take(&self, message: Message) -> String {
        if message.is_null() {
            return String::new();
        }
        // SAFETY: the caller vouches for it.
        unsafe {
            let text = CStr::from_ptr(message).to_string_lossy().trim_end().to_owned();
            (self.LLVMDisposeMessage)(message);
            text
        }
    }
}

/// What LLVM made of a module.
#[derive(Debug)]
pub(super) struct Compiled {
    /// A relocatable ELF file.
    pub object: Vec<u8>,
    pub warnings: Vec<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Failure {
    /// The parser or the IR verifier rejects the module.
    BadModule(String),
    /// The back end reports an error. After a *fatal* one, LLVM prints it and ends the process.
    BackEnd(String),
}

struct Machine(Handle);

// SAFETY: a target machine is tied to no thread, and the library's lock guards each use.
unsafe impl Send for Machine {}

#[derive(Default)]
struct State {
    switches: Vec<&'static str>,
    /// The one that was used last comes last.
    machines: Vec<(Invocation, Machine)>,
}

/// It is never unloaded: LLVM's global objects do not allow it.
pub(super) struct Library {
    /// The major version.
    pub version: u32,
    /// With the minor version and the patch, from version 16 on.
    pub full_version: String,
    /// The targets that it was built with.
    pub architectures: Vec<Architecture>,
    /// The host's features, in LLVM's names.
    pub host_features: Vec<String>,
    api: Api,
    reset_switches: Option<unsafe extern "C" fn()>,
    state: Mutex<State>,
}

/// What the handler of a context collects.
struct Diagnostics<'a> {
    api: &'a Api,
    errors: Vec<String>,
    warnings: Vec<String>,
}

extern "C" fn collect(diagnostic: Handle, diagnostics: *mut c_void) {
    // SAFETY: `compile` registered this pointer, and does not use it while LLVM runs.
    let diagnostics = unsafe { &mut *diagnostics.cast::<Diagnostics<'_>>() };
    let api = diagnostics.api;
    // SAFETY: the diagnostic is alive during this call, and its description is ours to free.
    unsafe {
        let list = match (api.LLVMGetDiagInfoSeverity)(diagnostic) {
            ERROR => &mut diagnostics.errors,
            WARNING => &mut diagnostics.warnings,
            _ => return,
        };
        list.push(api.take((api.LLVMGetDiagInfoDescription)(diagnostic)));
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("our switches and names hold no NUL")
}

/// A function without arguments or result.
fn procedure(library: &libloading::Library, name: &str) -> Option<unsafe extern "C" fn()> {
    // SAFETY: nothing is called here, and only names with this signature are called later.
    unsafe { library.get(name.as_bytes()).ok().map(|symbol| *symbol) }
}

/// As many parts of the version as the library tells.
fn version_parts(library: &libloading::Library) -> Option<Vec<u32>> {
    type GetVersion = unsafe extern "C" fn(*mut c_uint, *mut c_uint, *mut c_uint);
    // SAFETY: this is its signature.
    unsafe {
        if let Ok(get_version) = library.get::<GetVersion>(b"LLVMGetVersion") {
            let [mut major, mut minor, mut patch] = [0; 3];
            get_version(&mut major, &mut minor, &mut patch);
            return Some(vec![major, minor, patch]);
        }
    }
    // That function came with version 16. Older versions are known by what they added.
    let additions = [(15, "LLVMContextSetOpaquePointers"), (14, "LLVMAddAlias2")];
    let found = additions.into_iter().find(|(_, name)| procedure(library, name).is_some());
    found.map(|(version, _)| vec![version])
}

/// Registers a target, if the library has it.
fn initialize(library: &libloading::Library, architecture: Architecture) -> bool {
    for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
        let name = format!("LLVMInitialize{}{part}", architecture.name);
        let Some(initialize) = procedure(library, &name) else { return false };
        // SAFETY: it takes no arguments, and no other thread has the library yet.
        unsafe { initialize() };
    }
    true
}

impl Library {
    /// Loads a file, or a library that the dynamic linker finds. Open each only once.
    pub fn open(name: &OsStr) -> Result<Library, String> {
        // SAFETY: this runs the library's initializers. It is an installed LLVM, or the user's own.
        let library = unsafe { libloading::Library::new(name) };
        let library = &*Box::leak(Box::new(library.map_err(|error| error.to_string())?));
        let parts = version_parts(library).ok_or("it is not LLVM 14 or later")?;
        let version = parts[0];
        let parts: Vec<String> = parts.iter().map(u32::to_string).collect();
        let api = Api::find(library).map_err(|error| error.to_string())?;
        let reset_switches = match version {
            14 => Some(procedure(library, RESET_SWITCHES).ok_or("it hides LLVM's C++ symbols")?),
            _ => None,
        };
        let mut architectures = Architecture::ALL.to_vec();
        architectures.retain(|&architecture| initialize(library, architecture));
        // SAFETY: the string is ours to free.
        let features = unsafe { api.take((api.LLVMGetHostCPUFeatures)()) };
        let present = features.split(',').filter_map(|feature| feature.strip_prefix('+'));
        Ok(Library {
            version,
            full_version: parts.join("."),
            architectures,
            host_features: present.map(String::from).collect(),
            api,
            reset_switches,
            state: Mutex::default(),
        })
    }

    /// Parses a module, verifies it, and runs the back end on it, as `llc` would.
    pub fn compile(&self, invocation: &Invocation, module: &str) -> Result<Compiled, Failure> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        self.set_switches(&mut state, invocation.switches());
        let machine = self.machine(&mut state, invocation)?;
        let api = &self.api;
        let mut diagnostics = Diagnostics { api, errors: Vec::new(), warnings: Vec::new() };
        // SAFETY: the lock is held, and `diagnostics` outlives the context, which frees its module.
        let object = unsafe {
            let context = (api.LLVMContextCreate)();
            (api.LLVMContextSetDiagnosticHandler)(context, collect, (&raw mut diagnostics).cast());
            let object = self.parse(context, module).and_then(|module| self.emit(machine, module));
            (api.LLVMContextDispose)(context);
            object
        };
        if !diagnostics.errors.is_empty() {
            return Err(Failure::BackEnd(diagnostics.errors.join("\n")));
        }
        Ok(Compiled { object: object?, warnings: diagnostics.warnings })
    }

    fn set_switches(&self, state: &mut State, switches: Vec<&'static str>) {
        if state.switches == switches {
            return;
        }
        let mut words = vec![c_string("sidexit")];
        words.extend(switches.iter().map(|switch| c_string(switch)));
        let argv: Vec<Text> = words.iter().map(|word| word.as_ptr()).collect();
        // SAFETY: `state` shows that nothing is being compiled. No option keeps these strings.
        unsafe {
            if let Some(reset) = self.reset_switches {
                reset();
            }
            (self.api.LLVMParseCommandLineOptions)(
                argv.len() as c_int,
                argv.as_ptr(),
                c"".as_ptr(),
            );
        }
        state.switches = switches;
    }

    /// LLVM notes the selector in the machine, so no two invocations share one.
    fn machine(&self, state: &mut State, invocation: &Invocation) -> Result<Handle, Failure> {
        let entry = match state.machines.iter().position(|(key, _)| key == invocation) {
            Some(position) => state.machines.remove(position),
            None => (invocation.clone(), self.new_machine(invocation)?),
        };
        if state.machines.len() == MAX_MACHINES {
            let (_, oldest) = state.machines.remove(0);
            // SAFETY: this was its only handle.
            unsafe { (self.api.LLVMDisposeTargetMachine)(oldest.0) };
        }
        let handle = entry.1.0;
        state.machines.push(entry);
        Ok(handle)
    }

    fn new_machine(&self, invocation: &Invocation) -> Result<Machine, Failure> {
        let triple = c_string(invocation.architecture.triple);
        let cpu = c_string(invocation.cpu);
        let features = c_string(&invocation.features.join(","));
        let mut target = null_mut();
        let mut message = null_mut();
        // SAFETY: the strings outlive the calls, which copy them.
        unsafe {
            if (self.api.LLVMGetTargetFromTriple)(triple.as_ptr(), &mut target, &mut message) != 0 {
                return Err(Failure::BackEnd(self.api.take(message)));
            }
            Ok(Machine((self.api.LLVMCreateTargetMachine)(
                target,
                triple.as_ptr(),
                cpu.as_ptr(),
                features.as_ptr(),
                invocation.opt_level.into(),
                POSITION_INDEPENDENT,
                DEFAULT_CODE_MODEL,
            )))
        }
    }

    /// # Safety
    /// `context` is a live context of this library. It owns the module.
    unsafe fn parse(&self, context: Handle, text: &str) -> Result<Handle, Failure> {
        let api = &self.api;
        let mut module = null_mut();
        let mut message = null_mut();
        // SAFETY: the parser takes the buffer, which is a copy of `text`.
        unsafe {
            let copy = api.LLVMCreateMemoryBufferWithMemoryRangeCopy;
            let buffer = copy(text.as_ptr().cast(), text.len(), c"module".as_ptr());
            let is_bad = (api.LLVMParseIRInContext)(context, buffer, &mut module, &mut message)
                != 0
                || (api.LLVMVerifyModule)(module, RETURN_STATUS, &mut message) != 0;
            let message = api.take(message);
            if is_bad { Err(Failure::BadModule(message)) } else { Ok(module) }
        }
    }

    /// # Safety
    /// Both handles are live, and the lock is held.
    unsafe fn emit(&self, machine: Handle, module: Handle) -> Result<Vec<u8>, Failure> {
        let api = &self.api;
        let mut buffer = null_mut();
        let mut message = null_mut();
        // SAFETY: LLVM makes a buffer even when it fails, and we copy it before we free it.
        unsafe {
            let emit = api.LLVMTargetMachineEmitToMemoryBuffer;
            let has_failed = emit(machine, module, OBJECT_FILE, &mut message, &mut buffer) != 0;
            let start = (api.LLVMGetBufferStart)(buffer);
            let object =
                std::slice::from_raw_parts(start, (api.LLVMGetBufferSize)(buffer)).to_vec();
            (api.LLVMDisposeMemoryBuffer)(buffer);
            if has_failed { Err(Failure::BackEnd(api.take(message))) } else { Ok(object) }
        }
    }
}
