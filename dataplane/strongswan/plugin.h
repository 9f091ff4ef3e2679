/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of the plugin. Each `*_feature` is called once to start it and once to end it. */
#pragma once

#include <daemon.h>

/* The plugin's section of strongswan.conf, which the agent writes. */
#define SETTING(name) "charon.plugins.penstock." name

kernel_ipsec_t *sas_create(void);
socket_t *sockets_create(void);
bool psks_feature(plugin_t *plugin, plugin_feature_t *feature, bool starts, void *data);
bool admission_feature(plugin_t *plugin, plugin_feature_t *feature, bool starts, void *data);
bool offers_feature(plugin_t *plugin, plugin_feature_t *feature, bool starts, void *data);
bool rekeys_feature(plugin_t *plugin, plugin_feature_t *feature, bool starts, void *data);
bool reports_feature(plugin_t *plugin, plugin_feature_t *feature, bool starts, void *data);
bool jail_feature(plugin_t *plugin, plugin_feature_t *feature, bool starts, void *data);

/* These say why this thread is about to refuse an initiator that has authenticated. */
void report_unusable_offer(linked_list_t *proposals);
void report_next_attempt_fits(void);
