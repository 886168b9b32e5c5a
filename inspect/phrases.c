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

struct phrase failure_phrase(const struct qp *qp)
{
	const struct failure *failure = &qp->failure;

	if (!failure->has_code)
		return phrase("%s", failure->cause);
	return phrase("%s (%s, vendor code %#x, while %s)", failure->cause,
		      ibv_wc_status_str(failure->status), failure->vendor_error,
		      failure->of_a_send ? "sending" : "receiving");
}
