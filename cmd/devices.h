/* The devices that the command line can use. */
#ifndef TIRC_CMD_DEVICES_H
#define TIRC_CMD_DEVICES_H

#include "options.h"
#include "runtime/device/device.h"

/* Opens the one that the options choose. Gives NULL after an error. */
TircDevice *devices_open(const Options *options, DeviceKind kind, TircError *error);

/* `tirc --list-devices` */
int command_list_devices(const Options *options);

#endif
