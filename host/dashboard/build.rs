//! Tells cargo about the embedded folder, which `include_dir!` cannot.

fn main() {
    println!("cargo::rerun-if-changed=page");
}
