/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Makes a stock charon negotiate for penstockd; see docs/ipsec.md.
 *
 * The headers cannot know how a packaged charon was configured. So use no member of daemon_t,
 * ike_sa_t or peer_cfg_t that follows an `#ifdef ME`.
 */
#include "plugin.h"

#pragma GCC visibility push(default)
plugin_t *penstock_plugin_create(void);
/* Newer releases refuse a plugin that was built for another. */
const char *penstock_plugin_version = VERSION;
#pragma GCC visibility pop

static char *get_name(plugin_t *plugin)
{
	return "penstock";
}

static int get_features(plugin_t *plugin, plugin_feature_t *features[])
{
	static plugin_feature_t all[] = {
		PLUGIN_CALLBACK(kernel_ipsec_register, sas_create),
		PLUGIN_PROVIDE(CUSTOM, "kernel-ipsec"),
		PLUGIN_CALLBACK(socket_register, sockets_create),
		PLUGIN_PROVIDE(CUSTOM, "socket"),
		/* The agent names every local address and sets every route, so charon asks for
		   none. */
		PLUGIN_NOOP,
		PLUGIN_PROVIDE(CUSTOM, "kernel-net"),
		PLUGIN_CALLBACK(psks_feature, NULL),
		PLUGIN_PROVIDE(CUSTOM, "penstock-psks"),
		PLUGIN_CALLBACK(admission_feature, NULL),
		PLUGIN_PROVIDE(CUSTOM, "penstock-admission"),
		PLUGIN_CALLBACK(offers_feature, NULL),
		PLUGIN_PROVIDE(CUSTOM, "penstock-offers"),
		PLUGIN_CALLBACK(rekeys_feature, NULL),
		PLUGIN_PROVIDE(CUSTOM, "penstock-rekeys"),
		PLUGIN_CALLBACK(reports_feature, NULL),
		PLUGIN_PROVIDE(CUSTOM, "penstock-reports"),
		PLUGIN_CALLBACK(jail_feature, NULL),
		PLUGIN_PROVIDE(CUSTOM, "penstock-jail"),
		PLUGIN_DEPENDS(CUSTOM, "vici"),
	};

	*features = all;
	return countof(all);
}

static void destroy(plugin_t *plugin)
{
}

plugin_t *penstock_plugin_create(void)
{
	static plugin_t plugin = {
		.get_name = get_name,
		.get_features = get_features,
		.destroy = destroy,
	};

	return &plugin;
}
