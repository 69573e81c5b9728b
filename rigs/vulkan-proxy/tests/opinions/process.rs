//! The loader reads its drivers and layers from the environment once, so each case is a process.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use omnatomic_launch::Device;
use omnatomic_testing::vulkan_tool;
use omnatomic_vulkan_proxy as proxy;
use serde_json::{Value, json};

const CHILD: &str = "OMNATOMIC_TEST_CHILD";
const FINISHED: &str = "the child finished";

/// The current test, to be run again.
pub(crate) struct Process(Command);

impl Process {
    /// On the driver that `VK_DRIVER_FILES` names.
    pub(crate) fn on_lavapipe() -> Self {
        let manifest = fs::read(vulkan_tool("VK_DRIVER_FILES")).unwrap();
        let manifest: Value = serde_json::from_slice(&manifest).unwrap();
        Self::on(Path::new(manifest["ICD"]["library_path"].as_str().unwrap()))
    }

    /// On the driver in this library, through the proxy.
    pub(crate) fn on(real: &Path) -> Self {
        let name = libloading::library_filename("omnatomic_vulkan_proxy");
        let library = env::current_exe().unwrap().with_file_name(name);
        let test = thread::current().name().unwrap().to_owned();
        let mut command = Command::new(env::current_exe().unwrap());
        command
            .args(["--exact", &test, "--nocapture"])
            .env(CHILD, "1");
        let manifest =
            PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(test.replace("::", "-") + ".json");
        if env::var_os(CHILD).is_none() {
            let driver = json!({ "library_path": library, "api_version": "1.3.0" });
            let text = json!({ "file_format_version": "1.0.0", "ICD": driver }).to_string();
            fs::write(&manifest, text).unwrap();
        }
        Self(command)
            .with("VK_DRIVER_FILES", manifest)
            .with(proxy::DRIVER, real)
    }

    pub(crate) fn with(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.0.env(variable, value);
        self
    }

    /// Runs `body` there, and gives `judge` all that it printed. A test does this once.
    pub(crate) fn run(mut self, body: impl FnOnce(Device), judge: impl FnOnce(&str)) {
        if env::var_os(CHILD).is_some() {
            body(Device::open("vulkan").unwrap());
            return println!("{FINISHED}");
        }
        let output = self.0.output().unwrap();
        let printed =
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(
            output.status.success() && printed.contains(FINISHED),
            "{}\n{printed}",
            output.status
        );
        judge(&printed);
    }
}
