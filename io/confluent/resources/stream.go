package resources

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A setting is one entry of a flat config, and the part that it came from.
type setting struct {
	name, value string
	from        part
}

// streamSettings returns what goes under streams.NAME. for a stream's document.
func (d *document) streamSettings() []setting {
	if d.read {
		return d.settings
	}
	spec := d.spec.mapping("type", "schema_v2", "properties")
	found := schemaSettings(spec.get("schema_v2"))
	has := func(name string) bool {
		return slices.ContainsFunc(found, func(s setting) bool { return s.name == name })
	}

	// The other properties describe the stream's own topic, which the sink only reads.
	if key := spec.get("properties").mapping().get("partition.key"); key.given() && has("partition.key") {
		key.errorf("the schema's constraints give a partition key too; remove one")
	} else if key.given() {
		found = append(found, keySetting("partition.key", key))
	}
	if kind := spec.get("type"); kind.given() {
		found = append(found, setting{"type", strings.ToLower(kind.choice("APPEND", "CHANGE")), kind})
	} else if has("primary.key") {
		kind.warnf("is missing from a stream with a primary key; write CHANGE if its records are Debezium's events, or APPEND if they are rows")
	}
	d.read = true
	d.settings = found
	return found
}

func schemaSettings(p part) (found []setting) {
	schema := p.mapping("fields", "constraints", "watermarks")
	var columns []string
	for _, item := range schema.get("fields").list() {
		if column := columnOf(item); column != "" {
			columns = append(columns, column)
		}
	}
	if len(columns) > 0 {
		found = append(found, setting{"schema", strings.Join(columns, ", "), schema.get("fields")})
	}
	constraints := schema.get("constraints").mapping("primary_key", "partition_key")
	for _, name := range []string{"primary_key", "partition_key"} {
		if key := keySetting(strings.Replace(name, "_", ".", 1), constraints.get(name)); key.value != "" {
			found = append(found, key)
		}
	}
	return found
}

// columnOf returns a field as SQL declares it. The connector checks the type.
func columnOf(item part) string {
	field := item.mapping("kind", "name", "type", "key", "expression", "description")
	kind := "physical"
	if field.get("kind").given() {
		kind = field.get("kind").choice("physical", "computed", "metadata")
	} else if field.get("expression").given() {
		kind = "computed"
	}
	name := field.get("name").required()
	if kind == "computed" || kind == "metadata" {
		// Leaving the column out would silently change what consumers receive.
		item.errorf("%q is a %s column, which Ferrule does not compute; remove it, or make it physical and fill it with a transform", name, kind)
		return ""
	}
	columnType := field.get("type").required()
	if name == "" || columnType == "" {
		return ""
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "` " + columnType
}

// keySetting reads a list of columns, or one text with commas between them.
func keySetting(name string, key part) setting {
	if !key.given() || key.node.Kind == yaml.ScalarNode {
		return setting{name, key.text(), key}
	}
	var columns []string
	for _, item := range key.list() {
		column := item.required()
		if strings.Contains(column, ",") {
			item.errorf("a key's column cannot have a comma in its name; give each column an item of its own")
		}
		columns = append(columns, column)
	}
	return setting{name, strings.Join(columns, ","), key}
}
