fn main() -> std::process::ExitCode {
    memtrace_analyze::main()
}
