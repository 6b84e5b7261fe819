#include "support/map.h"

#include <string.h>

struct MapEntry {
    const void *key;
    const void *value;
    uint32_t hash;
};

uint32_t hash_mix(uint32_t hash, uint64_t value)
{
    uint64_t mixed = (value ^ (value >> 32) ^ ((uint64_t)hash << 17)) * 0x9E3779B97F4A7C15U;
    return (uint32_t)(mixed >> 32) + hash;
}

uint32_t hash_string(const char *text)
{
    uint32_t hash = 0;
    for (; *text; text++)
        hash = hash_mix(hash, (unsigned char)*text);
    return hash;
}

static bool same_name(const void *left, const void *right)
{
    return strcmp(left, right) == 0;
}

static MapEntry *find_entry(const Map *map, const void *key, uint32_t hash, MapSameKey same)
{
    for (size_t at = hash;; at++) {
        MapEntry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->key || entry->key == key ||
            (same && entry->hash == hash && same(entry->key, key)))
            return entry;
    }
}

static void grow(Arena *arena, Map *map)
{
    Map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 8;
    map->entries = ARENA_NEW(arena, MapEntry, map->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.entries[i].key)
            *find_entry(map, old.entries[i].key, old.entries[i].hash, NULL) = old.entries[i];
}

void *map_get_hashed(const Map *map, const void *key, uint32_t hash, MapSameKey same)
{
    return map->capacity ? (void *)find_entry(map, key, hash, same)->value : NULL;
}

void map_put_hashed(Arena *arena, Map *map, const void *key, uint32_t hash, MapSameKey same,
                    const void *value)
{
    if (map->count * 3 >= map->capacity * 2)
        grow(arena, map);
    MapEntry *entry = find_entry(map, key, hash, same);
    map->count += !entry->key;
    *entry = (MapEntry){key, value, hash};
}

void *map_get(const Map *map, const void *key)
{
    return map_get_hashed(map, key, hash_mix(0, (uintptr_t)key), NULL);
}

void map_put(Arena *arena, Map *map, const void *key, const void *value)
{
    map_put_hashed(arena, map, key, hash_mix(0, (uintptr_t)key), NULL, value);
}

void *map_get_name(const Map *map, const char *name)
{
    return map_get_hashed(map, name, hash_string(name), same_name);
}

void map_put_name(Arena *arena, Map *map, const char *name, const void *value)
{
    map_put_hashed(arena, map, name, hash_string(name), same_name, value);
}

size_t *map_counter(Arena *arena, Map *map, const void *key)
{
    size_t *counter = map_get(map, key);
    if (!counter) {
        counter = ARENA_NEW(arena, size_t, 1);
        map_put(arena, map, key, counter);
    }
    return counter;
}

size_t *map_name_counter(Arena *arena, Map *map, const char *name)
{
    if (!map_get_name(map, name))
        map_put_name(arena, map, name, ARENA_NEW(arena, size_t, 1));
    return map_get_name(map, name);
}

size_t map_count(const Map *map, const void *key)
{
    const size_t *counter = map_get(map, key);
    return counter ? *counter : 0;
}
