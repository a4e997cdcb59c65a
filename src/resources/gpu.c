/* What the messages of CUDA and its libraries, and the driver's Xid numbers, mean. */
#include "internal.h"

#define PROGRAM GPU_BLAME_PROGRAM
#define SETUP GPU_BLAME_SETUP
#define HARDWARE GPU_BLAME_HARDWARE
#define UNKNOWN GPU_BLAME_UNKNOWN

#define ECC "its memory had an error that ECC could not correct"
#define LINK "an NVLink connection between GPUs failed"
#define BAD_ADDRESS "a kernel used an address that it does not own"
#define ASSERT "an assertion failed in a kernel, most often over an index or label out of range"
#define NO_KERNEL "this build has no code for this model of GPU"
#define FIRMWARE "the GPU's firmware stopped answering"

/* The most telling first. NCCL's timeouts and lost connections are a peer's trouble, and are not here. */
static const struct gpu_error messages[] = {
	{ "*uncorrectable ECC error*", 0, HARDWARE, ECC },
	{ "*CUDA_ERROR_ECC_UNCORRECTABLE*", 0, HARDWARE, ECC },
	{ "*uncorrectable NVLink error*", 0, HARDWARE, LINK },
	{ "*CUDA_ERROR_NVLINK_UNCORRECTABLE*", 0, HARDWARE, LINK },
	{ "*GPU is lost*", 0, HARDWARE, "the driver can no longer reach it" },
	{ "*device-side assert triggered*", 0, PROGRAM, ASSERT },
	{ "*CUDA_ERROR_ASSERT*", 0, PROGRAM, ASSERT },
	{ "*an illegal memory access was encountered*", 0, PROGRAM, BAD_ADDRESS },
	{ "*CUDA_ERROR_ILLEGAL_ADDRESS*", 0, PROGRAM, BAD_ADDRESS },
	{ "*CUDA*misaligned address*", 0, PROGRAM, "a kernel used a misaligned address" },
	{ "*CUDA*invalid configuration argument*", 0, PROGRAM,
	  "a kernel was launched with an impossible size" },
	{ "*no kernel image is available*", 0, SETUP, NO_KERNEL },
	{ "*CUDA*invalid device function*", 0, SETUP, NO_KERNEL },
	{ "*CUDA driver version is insufficient*", 0, SETUP, "the driver is older than this build needs" },
	{ "*NVIDIA driver on your system is too old*", 0, SETUP,
	  "the driver is older than this build needs" },
	{ "*CUDA*invalid device ordinal*", 0, SETUP, "the job asked for a GPU that it cannot see" },
	{ "*no CUDA-capable device is detected*", 0, SETUP, "the job can see no GPU" },
	{ "*No CUDA GPUs are available*", 0, SETUP, "the job can see no GPU" },
	{ "*Found no NVIDIA driver*", 0, SETUP, "no NVIDIA driver is loaded" },
	{ "*CUDA*busy or unavailable*", 0, SETUP, "the GPU is held by another process, or is unavailable" },
	{ "*Duplicate GPU detected*", 0, SETUP, "two ranks were given the same GPU" },
	{ "*unspecified launch failure*", 0, UNKNOWN, "a kernel failed while it ran" },
	{ "*CUBLAS_STATUS_[!S]*", 0, UNKNOWN, "a cuBLAS call failed" },
	{ "*CUDNN_STATUS_[!S]*", 0, UNKNOWN, "a cuDNN call failed" },
	{ "*unhandled cuda error*", 0, UNKNOWN, "a CUDA call failed inside NCCL" },
	{ "*ncclUnhandledCudaError*", 0, UNKNOWN, "a CUDA call failed inside NCCL" },
	{ "*CUDA error: *", 0, UNKNOWN, "a CUDA call failed" },
	{ "*CUDA_ERROR_*", 0, UNKNOWN, "a CUDA call failed" },
	{ "*== cudaSuccess*", 0, UNKNOWN, "a CUDA call failed" },
};

/* Those that end a job. Others, such as 45 (clean-up after a kill) and 63 (a remapped row), do not. */
static const struct gpu_error xids[] = {
	{ NULL, 79, HARDWARE, "the GPU fell off the bus" },
	{ NULL, 48, HARDWARE, ECC },
	{ NULL, 94, HARDWARE, ECC },
	{ NULL, 95, HARDWARE, ECC },
	{ NULL, 140, HARDWARE, ECC },
	{ NULL, 64, HARDWARE, "a bad part of its memory could not be retired" },
	{ NULL, 74, HARDWARE, LINK },
	{ NULL, 62, HARDWARE, FIRMWARE },
	{ NULL, 119, HARDWARE, FIRMWARE },
	{ NULL, 120, HARDWARE, FIRMWARE },
	{ NULL, 31, PROGRAM, BAD_ADDRESS },
	{ NULL, 13, PROGRAM, "a kernel raised an exception, most often by going out of bounds" },
	{ NULL, 43, PROGRAM, "the driver stopped a kernel after a fault in it" },
	{ NULL, 109, UNKNOWN, "the GPU did not switch tasks in time" },
};

const char *gpu_memory_error_find(const struct strings *words)
{
	static const char *const patterns[] = {
		"*CUDA out of memory*",
		"*HIP out of memory*",
		"*XPU out of memory*",
		"*CUDA error: out of memory*",
		"*[Cc]uda failure*out of memory*",
		"*cuda runtime error (2) : out of memory*",
		"*CUDA_ERROR_OUT_OF_MEMORY*",
		"*cudaErrorMemoryAllocation*",
		"*cudaSuccess (2 vs. 0)*",
		"*CUBLAS_STATUS_ALLOC_FAILED*",
		"*CUDNN_STATUS_ALLOC_FAILED*",
		"*OOM when allocating tensor*GPU*",
		"*RESOURCE_EXHAUSTED: Out of memory while trying to allocate*",
		"*cupy.*OutOfMemoryError: *",
	};
	return last_words_find(words, patterns, COUNT(patterns));
}

/* A program's fault counts only by its pid, since a GPU may be shared. */
static void find_xid(const struct incident *incident, struct gpu_diagnosis *diagnosis)
{
	FOREACH_ARRAY(row, xids)
		FOREACH(xid, &incident->resources->xids) {
			if (xid->number != row->xid || incident->time - xid->time > 15 * MINUTE ||
			    (!xid->names_process && row->blame != HARDWARE))
				continue;
			diagnosis->xid = xid;
			if (!diagnosis->error || diagnosis->error->blame == UNKNOWN ||
			    (row->blame == HARDWARE && xid->names_process))
				diagnosis->error = row;
			return;
		}
}

struct gpu_diagnosis gpu_diagnose(const struct incident *incident, const struct strings *words)
{
	struct gpu_diagnosis diagnosis = { 0 };

	if (gpu_memory_error_find(words))
		return diagnosis;
	for (size_t i = 0; i < COUNT(messages) && !diagnosis.line; i++) {
		diagnosis.line = last_words_find(words, &messages[i].pattern, 1);
		diagnosis.error = diagnosis.line ? &messages[i] : NULL;
	}
	if (incident->resources)
		find_xid(incident, &diagnosis);
	return diagnosis;
}
