//! `cargo xtask bundles`: builds the plugins into the folders that are committed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use isotherm_builder::Toolchain;
use sha2::{Digest, Sha256};

use crate::root;

/// The group of plugins that only tests install.
const FIXTURES: &str = "fixtures";
/// The plugin that is no bundle, but runs those that are scripts, and the folder of its interface.
const ENGINE: (&str, &str) = ("plugins/engines/javascript", "host/bundles/script");
const SOURCES_DIGEST: &str = "sources.sha256";

/// Builds the plugins named, or all of them.
pub(crate) fn run(names: &[String]) -> Result<()> {
    let mut plugins = Plugin::all()?;
    if let Some(name) = names.iter().find(|&name| !plugins.iter().any(|it| it.name == *name)) {
        let known: Vec<_> = plugins.iter().map(|plugin| plugin.name.as_str()).collect();
        bail!("there is no plugin `{name}`; there are: {}", known.join(", "));
    }
    plugins.retain(|plugin| names.is_empty() || names.contains(&plugin.name));
    build(&plugins, Plugin::committed)
}

/// Builds the standard bundles under `out`, leaving the checkout alone, and gives their folders.
pub(crate) fn build_afresh(out: &Path) -> Result<Vec<PathBuf>> {
    let mut plugins = Plugin::all()?;
    plugins.retain(|plugin| plugin.fixtures().is_none() && !plugin.is_engine());
    let destination = |plugin: &Plugin| out.join(&plugin.name);
    build(&plugins, destination)?;
    Ok(plugins.iter().map(destination).collect())
}

fn build(plugins: &[Plugin], destination: impl Fn(&Plugin) -> PathBuf) -> Result<()> {
    let toolchain = Toolchain::set_up()?;
    if plugins.iter().any(Plugin::is_engine) {
        crate::programs::set_up_clang()?;
    }
    // Another compiler may do this build, so it must not share a folder with the host's.
    let target_dir = root().join("target/bundles");
    for plugin in plugins {
        let sources = plugin.sources_digest()?;
        let component = toolchain.build(&plugin.folder, Some(&target_dir))?;
        let out = destination(plugin);
        fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;
        write_if_changed(&out.join(plugin.component()), &component)?;
        if !plugin.is_engine() {
            write_if_changed(&out.join("bundle.yaml"), &read(&plugin.folder.join("bundle.yaml"))?)?;
        }
        write_if_changed(&out.join(SOURCES_DIGEST), sources.as_bytes())?;
        eprintln!("{:>12} {} ({} KiB)", "Built", plugin.name, component.len().div_ceil(1024));
    }
    Ok(())
}

/// A folder `plugins/GROUP/NAME` that has a `bundle.yaml`, or the engine.
struct Plugin {
    name: String,
    folder: PathBuf,
}

impl Plugin {
    fn all() -> Result<Vec<Self>> {
        let manifests = files(&root().join("plugins"))?;
        let plugin = |manifest: PathBuf| {
            let folder = manifest.parent().filter(|_| {
                manifest.ends_with("bundle.yaml")
                    || manifest.ends_with(format!("{}/Cargo.toml", ENGINE.0))
            })?;
            Some(Self { name: folder.file_name()?.to_str()?.to_owned(), folder: folder.to_owned() })
        };
        let plugins: Vec<_> = manifests.into_iter().filter_map(plugin).collect();
        ensure!(!plugins.is_empty(), "there are no plugins under {}", root().display());
        Ok(plugins)
    }

    /// Its group's folder, if that is the group of fixtures.
    fn fixtures(&self) -> Option<&Path> {
        self.folder.parent().filter(|group| group.ends_with(FIXTURES))
    }

    fn is_engine(&self) -> bool {
        self.folder.ends_with(ENGINE.0)
    }

    fn component(&self) -> &str {
        if self.is_engine() { "engine.wasm" } else { "bundle.wasm" }
    }

    fn committed(&self) -> PathBuf {
        if self.is_engine() {
            return root().join(ENGINE.1);
        }
        let parent = self.fixtures().map_or("host/bundles/standard", |_| "tests/fixtures");
        root().join(parent).join(&self.name)
    }

    /// Covers the plugin's own files and its interface's. Fixtures share code, so theirs covers them all.
    fn sources_digest(&self) -> Result<String> {
        let own = self.fixtures().unwrap_or(&self.folder);
        let mut hasher = Sha256::new();
        let interface = root().join(if self.is_engine() { ENGINE.1 } else { "sdk" });
        for path in [files(own)?, files(&interface)?].concat() {
            let kind = path.extension().and_then(|extension| extension.to_str());
            if matches!(kind, Some("rs" | "toml" | "wit" | "yaml")) {
                hasher.update(path.strip_prefix(root())?.as_os_str().as_encoded_bytes());
                hasher.update(Sha256::digest(read(&path)?));
            }
        }
        Ok(hex::encode(hasher.finalize()) + "\n")
    }
}

/// Every file under `folder`, in order.
fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in
        fs::read_dir(folder).with_context(|| format!("cannot list {}", folder.display()))?
    {
        let path = entry?.path();
        if path.is_dir() {
            found.extend(files(&path)?);
        } else {
            found.push(path);
        }
    }
    found.sort();
    Ok(found)
}

fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// A fresh time on an unchanged file would have cargo rebuild the host.
fn write_if_changed(path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn committed_components_were_built_from_the_present_sources() {
        let stale = |plugin: &Plugin| {
            let recorded = fs::read_to_string(plugin.committed().join(SOURCES_DIGEST));
            recorded.ok() != Some(plugin.sources_digest().unwrap())
        };
        let stale = Plugin::all().unwrap().into_iter().filter(stale).map(|plugin| plugin.name);
        let stale = stale.collect::<Vec<_>>().join(" ");
        assert!(stale.is_empty(), "run `cargo xtask bundles {stale}` and commit what it writes");
    }

    #[test]
    fn every_embedded_component_has_a_plugin() {
        let expected: Vec<_> = Plugin::all().unwrap().iter().map(Plugin::committed).collect();
        for entry in fs::read_dir(root().join("host/bundles/standard")).unwrap() {
            let folder = entry.unwrap().path();
            assert!(expected.contains(&folder), "delete {}", folder.display());
        }
    }

    #[test]
    fn committed_components_hold_no_paths_of_the_machine_that_built_them() {
        for plugin in Plugin::all().unwrap() {
            let bytes = read(&plugin.committed().join(plugin.component())).unwrap();
            let text = String::from_utf8_lossy(&bytes);
            for path in ["/home/", "/root/", "/Users/", "/.cargo/", "registry/src/"] {
                assert!(!text.contains(path), "{} holds `{path}`", plugin.name);
            }
        }
    }
}
