//! Tells cargo about the embedded folders, which `include_dir!` cannot.

fn main() {
    for folder in ["standard", "templates", "../../sdk/src", "../../sdk/wit"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
