// A stand-in NVRTC. The kernels are already inside the stand-in driver, so any image will do.
#include <cstddef>
#include <cstring>

#define EXPORT extern "C" [[gnu::visibility("default")]] int

static const char IMAGE[] = "emulated";

// No real NVRTC has this version, so the image cannot be mistaken for a real one in a cache.
EXPORT nvrtcVersion(int *major, int *minor) { return *major = *minor = 0; }
EXPORT nvrtcCreateProgram(void **, const char *, const char *, int, const char **, const char **) { return 0; }
EXPORT nvrtcCompileProgram(void *, int, const char **) { return 0; }
EXPORT nvrtcDestroyProgram(void **) { return 0; }
EXPORT nvrtcGetCUBINSize(void *, size_t *size) { return *size = sizeof IMAGE, 0; }
EXPORT nvrtcGetCUBIN(void *, char *image) { return memcpy(image, IMAGE, sizeof IMAGE), 0; }
