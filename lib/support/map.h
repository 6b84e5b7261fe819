/* Hash maps in an arena, keyed by address or by string. A zeroed one is empty. They cannot be
 * iterated, which keeps addresses from deciding the order of any output. */
#ifndef TIRC_SUPPORT_MAP_H
#define TIRC_SUPPORT_MAP_H

#include "support/arena.h"

#include <stdint.h>

typedef struct MapEntry MapEntry;

/* Use one kind of key in a map. A missing key reads as NULL, and putting NULL removes one. */
typedef struct Map {
    MapEntry *entries;
    size_t count;
    size_t capacity;
} Map;

void *map_get(const Map *map, const void *key);
void map_put(Arena *arena, Map *map, const void *key, const void *value);

/* The map keeps the pointer `name`, not a copy of it. */
void *map_get_name(const Map *map, const char *name);
void map_put_name(Arena *arena, Map *map, const char *name, const void *value);

/* The general form: keys that `same` finds equal must have equal hashes. */
typedef bool (*MapSameKey)(const void *left, const void *right);
void *map_get_hashed(const Map *map, const void *key, uint32_t hash, MapSameKey same);
void map_put_hashed(Arena *arena, Map *map, const void *key, uint32_t hash, MapSameKey same,
                    const void *value);

/* A counter for `key`, which starts at 0. */
size_t *map_counter(Arena *arena, Map *map, const void *key);
size_t *map_name_counter(Arena *arena, Map *map, const char *name);
size_t map_count(const Map *map, const void *key);

uint32_t hash_mix(uint32_t hash, uint64_t value);
uint32_t hash_string(const char *text);

#endif
