/* `drops`: each reason's explanation, and its latest samples. */
#include "control/commands.h"

bool command_drops(struct call *call)
{
	json_t *reasons = put_list(call->reply, "reasons");

	for (enum drop reason = DROP_NONE + 1; reason < DROP_END; reason++)
		json_array_append_new(reasons,
				      json_pack("{s:s,s:s,s:[]}", "name", drop_name(reason),
						"explanation", drop_help(reason), "samples"));
	return true;
}
