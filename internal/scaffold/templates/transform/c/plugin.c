// MyPlugin is a Ferrule transform.
#include "ferrule.h"

static void configure(fr_stage *stage) { stage->writes = FR_VALUE; }

static void add_field(fr_stage *stage, fr_record *record) {
  if (fr_kind_of(record->value.value) == FR_NULL) return; // A tombstone stays one.
  fr_set(&record->value, fr_as_string(fr_field(stage->settings, "field")), fr_string("hello"));
}

static const fr_setting settings[] = {{.name = "field", .default_text = "greeting", .doc = "The field to add."}, {0}};

static const fr_provider provides[] = {
    {
        .type = "MyPlugin",
        .aliases = (const char *[]){"my-plugin", NULL},
        .doc = "Adds a field to the value.",
        .settings = settings,
        .configure = configure,
        .apply = add_field,
    },
    {0},
};

const fr_plugin fr_manifest = {.name = "my-plugin", .version = "0.1.0", .provides = provides};
