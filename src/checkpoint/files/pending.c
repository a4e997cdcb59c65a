#include "formats.h"

bool caffe_model_verify(UNUSED struct source *source, UNUSED const char *expected,
                        UNUSED struct file_verdict *verdict)
{
	return false;
}

void tensorflow_verify(UNUSED const char *prefix, struct file_verdict *ret, UNUSED struct strings *members)
{
	*ret = (struct file_verdict){ .format = "tensorflow", .reason = text_copy("it is not checked") };
}

void caffe_verify(UNUSED const char *solver_state, struct file_verdict *ret, UNUSED struct strings *members)
{
	*ret = (struct file_verdict){ .format = "caffe", .reason = text_copy("it is not checked") };
}

void distributed_verify(UNUSED const char *folder, struct file_verdict *ret, UNUSED struct strings *members)
{
	*ret = (struct file_verdict){ .format = "torch-distributed",
		                      .reason = text_copy("it is not checked") };
}
