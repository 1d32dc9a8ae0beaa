// The functions that the host calls.
#include "internal.h"

#define EXPORT(name) __attribute__((export_name(name)))

static fr_arena request, answer; // the host writes the one, and reads the other
static fr_arena refusals;        // the elements of an array

static const char *role_of(const fr_provider *p) {
  if (p->role) return p->role;
  return p->test ? "predicate" : "transform";
}

static fr_value with_text(fr_value map, const char *key, const char *text) {
  return text ? fr_with(map, key, fr_string(text)) : map;
}

// Returns an array of the first string, unless that is NULL, and of the rest up to a NULL.
static fr_value strings(const char *first, const char *const *rest) {
  size_t count = 0;
  while (rest && rest[count]) count++;
  fr_value *items = fr_alloc((1 + count) * sizeof(fr_value)), *at = items;
  if (first) *at++ = fr_string(first);
  for (size_t i = 0; i < count; i++) *at++ = fr_string(rest[i]);
  return fr_container(FR_ARRAY, items, (size_t)(at - items));
}

static fr_value describe_setting(const fr_setting *s) {
  fr_value v = with_text(with_text(with_text(NULL, "name", s->name), "type", s->type), "doc", s->doc);
  v = with_text(with_text(v, "default", s->default_text), "deprecated", s->deprecated);
  v = fr_with(fr_with(v, "required", fr_bool(s->required)), "choices", strings(NULL, s->choices));
  return fr_with(fr_with(v, "min", fr_int(FR_INT64, s->min)), "max", fr_int(FR_INT64, s->max));
}

static fr_value describe_provider(const fr_provider *p) {
  size_t count = 0;
  while (p->settings && p->settings[count].name) count++;
  fr_value *settings = fr_alloc(count * sizeof(fr_value));
  for (size_t i = 0; i < count; i++) settings[i] = describe_setting(&p->settings[i]);
  fr_value v = with_text(with_text(NULL, "role", role_of(p)), "doc", p->doc);
  return fr_with(fr_with(v, "types", strings(p->type, p->aliases)), "settings",
                 fr_container(FR_ARRAY, settings, count));
}

static uint64_t pack_answer(void) { return (uint64_t)(uintptr_t)answer.start << 32 | answer.used; }

static uint64_t reply(fr_value v) {
  answer.used = 0;
  fr_write_value(&answer, v);
  return pack_answer();
}

EXPORT("ferrule_v1_describe") uint64_t fr_export_describe(void) {
  size_t count = 0;
  while (fr_manifest.provides && fr_manifest.provides[count].type) count++;
  fr_value *provides = fr_alloc(count * sizeof(fr_value));
  for (size_t i = 0; i < count; i++) provides[i] = describe_provider(&fr_manifest.provides[i]);
  fr_value v = with_text(with_text(NULL, "name", fr_manifest.name), "version", fr_manifest.version);
  return reply(fr_with(v, "provides", fr_container(FR_ARRAY, provides, count)));
}

EXPORT("ferrule_v1_buffer") uint8_t *fr_export_buffer(size_t size) {
  request.used = 0;
  return fr_extend(&request, size);
}

void fr_refuse(const char *setting, const char *message) {
  fr_write_value(&refusals, with_text(with_text(NULL, "setting", setting), "message", message));
}

static void configure(fr_configured *c, fr_value role, fr_value type) {
  for (const fr_provider *p = fr_manifest.provides; p->type && !c->provider; p++) {
    if (fr_is(role, role_of(p)) && fr_is(type, p->type)) c->provider = p;
  }
  if (!c->provider) {
    fr_refuse("",
              fr_concat(fr_concat("the module provides no ", fr_as_string(role)), fr_concat(" ", fr_as_string(type))));
  } else if (!c->provider->apply == !c->provider->test) {
    fr_refuse("", fr_concat(c->provider->type, " needs one function: test for a predicate, else apply"));
  } else if (c->provider->configure) {
    c->provider->configure(&c->stage);
  }
}

EXPORT("ferrule_v1_configure") uint64_t fr_export_configure(size_t size) {
  fr_current = &fr_lasting;
  refusals.used = 0;
  // The next request overwrites this one, and a stage keeps its settings.
  fr_value config = memcpy(fr_alloc(size), request.start, size);
  fr_configured *c = fr_alloc(sizeof *c);
  fr_stage *stage = &c->stage;
  stage->settings = fr_field(config, "settings");
  configure(c, fr_field(config, "role"), fr_field(config, "type"));
  if (refusals.used > 0)
    return reply(fr_with(NULL, "errors", fr_bytes(FR_ARRAY, (fr_span){refusals.start, refusals.used})));

  if ((stage->reads | stage->writes) == 0) stage->writes = FR_ALL;
  if (c->provider->test) {
    stage->reads |= stage->writes;
    stage->writes = 0;
  }
  fr_value v = with_text(fr_with(NULL, "handle", fr_int(FR_INT64, (uintptr_t)c)), "form", stage->form);
  return reply(fr_with(fr_with(v, "reads", fr_int(FR_INT32, stage->reads)), "writes", fr_int(FR_INT32, stage->writes)));
}

EXPORT("ferrule_v1_process") uint64_t fr_export_process(size_t size) {
  fr_current = &fr_scratch;
  answer.used = 0;
  fr_answer_batch(request.start, size, &answer);
  return pack_answer();
}
