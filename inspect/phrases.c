// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "phrases.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

struct phrase phrase(const char *format, ...)
{
	struct phrase made;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(made.text, sizeof(made.text), format, arguments);
	va_end(arguments);
	return made;
}

const char *plural(size_t count)
{
	return count == 1 ? "" : "s";
}

const char *qp_noun(const struct qp *qp)
{
	return strcmp(qp->type, "WQ") ? "QP" : "WQ";
}

struct phrase request_phrase(const struct request_row *request)
{
	return phrase("wr_id 0x%" PRIx64 ", %s%s of %u bytes", request->wr_id,
		      request->signaled ? "" : "unsignaled ", request->opcode, request->bytes);
}

const char *stage_name(enum request_stage stage)
{
	return stage == REQUEST_RETIRED	   ? "retired"
	       : stage == REQUEST_FINISHED ? "done"
					   : "pending";
}

const char *failure_cause(const struct failure *failure)
{
	return failure->words ? failure->words->cause : "the adapter stopped it, and gave no code";
}

struct phrase failure_phrase(const struct failure *failure)
{
	if (!failure->words)
		return phrase("%s", failure_cause(failure));
	return phrase("%s (%s, vendor code %#x, while %s)", failure->words->cause,
		      ibv_wc_status_str(failure->words->status), failure->vendor_error,
		      failure->of_a_send ? "sending" : "receiving");
}
