//! `libproofrack_cpu.so`: the CPU backend behind the plugin ABI's entry symbol.

proofrack_plugin_api::export_plugin!(proofrack_cpu_backend::CpuBackend);
