//! The emulated Pi: a shell on its serial console, and QEMU's monitor for the world outside it.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::image::Image;

/// For any one thing to happen. Compiling a bundle is slow under emulation.
pub(super) const PATIENCE: Duration = Duration::from_secs(300);
/// There is no gpiomem device, so GPIO goes through /dev/mem, which needs `iomem=relaxed`.
const KERNEL_ARGUMENTS: &str =
    "console=ttyAMA0 loglevel=1 panic=-1 iomem=relaxed rdinit=/opt/busybox -- sh";
const QUIET_SHELL: &str =
    "export PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:/opt/bin PS1= && stty -echo";
/// All that systemd is asked to start, beside what every service needs.
const SHELL_UNIT: &str =
    "[Service]\nExecStart=/opt/busybox sh\nStandardInput=tty\nTTYPath=/dev/ttyAMA0";
/// The register with the levels of pins 0 to 31.
const PIN_LEVELS: u32 = 0x3f20_0034;

pub(super) struct Machine {
    console: Console,
    monitor: BufReader<UnixStream>,
}

/// Dropping it ends QEMU.
struct Console {
    qemu: Child,
    input: ChildStdin,
    output: Receiver<Vec<u8>>,
    unread: String,
    log: File,
}

impl Machine {
    /// Boots to a shell, with QEMU's TMP105 at 0x48 on I2C bus 1.
    pub(super) fn boot(mut qemu: Command, image: &Image, log: &Path) -> Result<Self> {
        eprintln!("{:>12} the Pi, with its console in {}", "Booting", log.display());
        // A socket's path must be short, which one under the checkout may not be.
        let sockets = tempfile::tempdir()?;
        let socket = sockets.path().join("qmp");
        qemu.args(["-M", "raspi3b", "-nic", "none", "-display", "none", "-no-reboot"]);
        qemu.arg("-kernel").arg(&image.kernel).args(["-append", KERNEL_ARGUMENTS]);
        qemu.arg("-dtb").arg(&image.device_tree).arg("-initrd").arg(&image.initramfs);
        qemu.args(["-device", "tmp105,id=thermometer,bus=i2c-bus.1,address=0x48"]);
        qemu.args(["-serial", "stdio", "-qmp"]);
        qemu.arg(format!("unix:{},server=on,wait=off", socket.display()));

        let mut console = Console::spawn(qemu, File::create(log)?)?;
        console.read_until("# ")?;
        let monitor = UnixStream::connect(socket).context("cannot reach QEMU's monitor")?;
        monitor.set_read_timeout(Some(PATIENCE))?;
        let mut machine = Self { console, monitor: BufReader::new(monitor) };
        machine.ask("qmp_capabilities", json!({}))?;
        machine.set_up()?;
        Ok(machine)
    }

    fn set_up(&mut self) -> Result<()> {
        self.run("/opt/busybox mkdir /opt/bin && /opt/busybox --install -s /opt/bin")?;
        self.run(QUIET_SHELL)?;
        self.run("mount -t devtmpfs dev /dev")?;
        self.run("mount -t proc proc /proc && mount -t sysfs sys /sys")?;
        self.run("insmod /opt/i2c-bcm2835.ko && insmod /opt/i2c-dev.ko && ip link set lo up")?;
        let now = SystemTime::UNIX_EPOCH.elapsed()?.as_secs();
        self.run(&format!("date -s @{now}")).map(drop)
    }

    /// Makes systemd the first process, and goes on in a shell that it starts.
    pub(super) fn hand_over_to_systemd(&mut self) -> Result<()> {
        self.write("/etc/systemd/system/shell.service", SHELL_UNIT)?;
        // Without this file it would take the boot for a first one, and ask questions.
        self.run("touch /etc/machine-id")?;
        writeln!(self.console.input, "exec env -i /lib/systemd/systemd --unit=shell.service")?;
        self.console.read_until("# ")?;
        self.run(QUIET_SHELL).map(drop)
    }

    /// Adds lines to a file in the guest. They may not hold a `'`.
    pub(super) fn write(&mut self, path: &str, text: &str) -> Result<()> {
        text.lines().try_for_each(|line| self.run(&format!("echo '{line}' >> {path}")).map(drop))
    }

    /// Runs a line in the guest's shell, and gives what it printed.
    pub(super) fn run(&mut self, line: &str) -> Result<String> {
        let (succeeded, printed) = self.attempt(line)?;
        ensure!(succeeded, "`{line}` failed on the Pi:\n{printed}");
        Ok(printed)
    }

    /// The same, for a line that may fail.
    pub(super) fn attempt(&mut self, line: &str) -> Result<(bool, String)> {
        // The quotes keep the marks apart from the console's echo of this line.
        writeln!(self.console.input, "echo ''BE''GIN; {line}; echo ''E''ND=$?")?;
        self.console.read_until("BEGIN\n")?;
        let printed = self.console.read_until("END=")?;
        Ok((self.console.read_until("\n")? == "0", printed))
    }

    pub(super) fn set_temperature(&mut self, celsius: f64) -> Result<()> {
        let (path, value) = ("/machine/peripheral/thermometer", (celsius * 1000.0) as i64);
        self.ask("qom-set", json!({"path": path, "property": "temperature", "value": value}))?;
        Ok(())
    }

    /// Looks from outside the guest.
    pub(super) fn pin_is_high(&mut self, pin: u8) -> Result<bool> {
        let command = json!({"command-line": format!("xp /1wx {PIN_LEVELS:#x}")});
        let answer = self.ask("human-monitor-command", command)?;
        let word = answer.as_str().and_then(|text| text.trim().rsplit_once(": 0x"));
        let (_, digits) = word.with_context(|| format!("QEMU showed the pins as {answer}"))?;
        Ok(u32::from_str_radix(digits, 16)? >> pin & 1 == 1)
    }

    fn ask(&mut self, command: &str, arguments: Value) -> Result<Value> {
        writeln!(
            self.monitor.get_mut(),
            "{}",
            json!({"execute": command, "arguments": arguments})
        )?;
        for line in (&mut self.monitor).lines() {
            let mut message: Value = serde_json::from_str(&line?)?;
            ensure!(message.get("error").is_none(), "QEMU refused `{command}`: {message}");
            if let Some(answer) = message.get_mut("return") {
                return Ok(answer.take());
            }
        }
        anyhow::bail!("QEMU ended during `{command}`")
    }
}

impl Console {
    fn spawn(mut command: Command, log: File) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut qemu = command.spawn().context("cannot run QEMU")?;
        let (input, mut printed) = qemu.stdin.take().zip(qemu.stdout.take()).context("no pipes")?;
        let (sender, output) = mpsc::channel();
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = printed.read(&mut buffer)
                && sender.send(buffer[..count].to_vec()).is_ok()
            {}
        });
        Ok(Self { qemu, input, output, unread: String::new(), log })
    }

    /// Gives what comes before `mark`, and skips the mark.
    fn read_until(&mut self, mark: &str) -> Result<String> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            if let Some((before, after)) = self.unread.split_once(mark) {
                let before = before.to_owned();
                self.unread = after.to_owned();
                return Ok(before);
            }
            let bytes =
                self.output.recv_timeout(deadline.saturating_duration_since(Instant::now()));
            let bytes =
                bytes.with_context(|| format!("the Pi fell silent after:\n{}", self.unread))?;
            self.log.write_all(&bytes)?;
            self.unread += &String::from_utf8_lossy(&bytes).replace('\r', "");
        }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.qemu.kill().and_then(|()| self.qemu.wait()).ok();
    }
}
