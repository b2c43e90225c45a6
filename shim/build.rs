fn main() {
    // The shim's exit, fork and thread handlers must outlive a `dlclose` of it.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    println!("cargo::rerun-if-changed=build.rs");
}
