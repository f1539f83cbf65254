//! `isotherm apply`: gives a running gateway a new manifest.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use isotherm_node::api::Request;
use isotherm_node::manifest::Outline;
use isotherm_node::remote::{Route, Step};

use super::{Asking, Changing, note};
use crate::commands::read_text;
use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub(crate) struct Apply {
    /// The manifest, whose paths and secrets are looked up on the gateway. For several gateways,
    /// give one for each, or a folder of them
    #[arg(required = true, value_name = "MANIFEST")]
    manifests: Vec<PathBuf>,
    /// Only show what would change
    #[arg(long, conflicts_with = "when_online")]
    diff: bool,
    /// Make the gateway match it: take back what was done to queries and its bundles through the API
    #[arg(long)]
    exact: bool,
    #[command(flatten)]
    changing: Changing,
}

/// A manifest, and whose it is.
struct File {
    source: String,
    node: String,
    text: String,
}

impl File {
    fn read(path: &Path) -> Outcome<Self> {
        let (text, source) = (read_text(path)?, path.display().to_string());
        let outline =
            Outline::parse(&text).map_err(|it| Failure::of_problem(&source, it.into()))?;
        Ok(Self { source, node: outline.node, text })
    }
}

/// The manifests in `folder`, by name.
fn manifests_in(folder: &Path) -> Outcome<Vec<PathBuf>> {
    let shown = folder.display();
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries =
        entries.map_err(|error| Failure::input(format!("{shown}: cannot read it: {error}")))?;
    let visible = entries.iter().filter(|it| !it.file_name().as_encoded_bytes().starts_with(b"."));
    let is_yaml =
        |it: &std::ffi::OsStr| ["yaml", "yml"].iter().any(|end| it.eq_ignore_ascii_case(end));
    let mut paths = Vec::from_iter(
        visible.map(|it| it.path()).filter(|it| it.extension().is_some_and(is_yaml)),
    );
    paths.sort();
    if paths.is_empty() {
        return Err(Failure::input(format!("{shown} holds no manifest"))
            .with_help("their names end in .yaml or .yml"));
    }
    Ok(paths)
}

/// Refuses a manifest for another gateway now, since the one that is away can only do so later.
fn read_for(asking: &Asking, path: &Path) -> Outcome<String> {
    let File { source, node, text } = File::read(path)?;
    if asking.reach.leaves_out(&node) {
        return Err(Failure::input(format!("{source} is for {node:?}"))
            .with_help(format!("apply it with --node {node}")));
    }
    Ok(text)
}

impl Apply {
    pub(crate) fn run(self) -> Outcome {
        let asking = self.changing.asking();
        match &self.manifests[..] {
            [folder] if folder.is_dir() => self.roll_out(asking, &manifests_in(folder)?, true),
            files if asking.reach.is_several() => self.roll_out(asking, files, false),
            [path] => {
                let text = match self.changing.when_online {
                    true => read_for(&asking, path)?,
                    false => read_text(path)?,
                };
                asking.ask_about(&path.display().to_string(), &self.request(text))
            }
            _ => Err(Failure::input("a gateway has only one manifest")
                .with_help("with --all, each goes to the gateway that its `node` names")),
        }
    }

    fn request(&self, manifest: String) -> Request {
        let exact = self.exact;
        if self.diff {
            Request::Compare { manifest, exact }
        } else {
            Request::Apply { manifest, exact }
        }
    }

    /// Takes each manifest to the gateway that it names, in the order given. Of a folder, those for
    /// other gateways than `--node` names are passed over, and that of the near gateway goes last.
    fn roll_out(&self, mut asking: Asking, paths: &[PathBuf], is_folder: bool) -> Outcome {
        let mut files = paths.iter().map(|path| File::read(path)).collect::<Outcome<Vec<_>>>()?;
        files.retain(|file| !(is_folder && asking.reach.leaves_out(&file.node)));
        asking.reach = asking.reach.or(files.iter().map(|file| file.node.clone()).collect());
        let mut routes = asking.reach.routes(asking.target.client()?)?;
        let (mut steps, mut sources) = (Vec::new(), BTreeMap::new());
        for File { source, node, text } in files {
            if let Some(other) = sources.insert(node.clone(), source.clone()) {
                return Err(Failure::input(format!("{other} and {source} are both for {node:?}"))
                    .with_help("give one manifest for each gateway"));
            }
            let index = routes.iter().position(|(name, _)| *name == node).ok_or_else(|| {
                Failure::input(format!("{source} is for {node:?}, which is not among the gateways"))
                    .with_help("give one manifest for each; `isotherm node list` shows the site")
            })?;
            steps.push(Step { node, route: routes.remove(index).1, request: self.request(text) });
        }
        steps.sort_by_key(|step| is_folder && matches!(step.route, Route::Near(_)));
        for (node, _) in routes {
            note(&format!("{node}: left as it is, since no manifest names it"));
        }
        if steps.is_empty() {
            return Err(Failure::input(
                "none of these manifests is for a gateway that --node names",
            ));
        }
        asking.roll_out(steps, |node| sources[node].clone())
    }
}
