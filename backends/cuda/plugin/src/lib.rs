//! `libproofrack_cuda.so`: the CUDA backend behind the plugin ABI's entry symbol.

proofrack_plugin_api::export_plugin!(proofrack_cuda_backend::CudaBackend);
