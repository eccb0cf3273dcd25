package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	hamba "github.com/hamba/avro/v2"
	"github.com/tidwall/gjson"
)

// Parse parses an Avro schema. The schemas that it refers to by name come
// with it, each after those that it refers to itself.
func Parse(text string, references ...string) (*Node, error) {
	p := parser{records: map[*hamba.RecordSchema]*Node{}}
	root, err := p.parse(append(slices.Clone(references), text))
	if err != nil {
		return nil, fmt.Errorf("cannot use the Avro schema: %w", err)
	}
	return root, nil
}

// parser has hamba resolve names and check structure. Hamba refuses or
// alters names, defaults and decimals that real producers write, so it gets an
// outline without them, in which each type is numbered to lead back to its original.
type parser struct {
	originals []map[string]gjson.Result
	records   map[*hamba.RecordSchema]*Node
	open      []*Node
}

type outline struct {
	Type      any       `json:"type"` // Avro has a name, an object or a list here.
	Name      string    `json:"name,omitempty"`
	Namespace string    `json:"namespace,omitempty"`
	Fields    []outline `json:"fields,omitzero"`
	Symbols   []string  `json:"symbols,omitempty"`
	Items     any       `json:"items,omitempty"`
	Values    any       `json:"values,omitempty"`
	Size      int64     `json:"size"`
	Original  int       `json:"original"`
}

func (p *parser) parse(texts []string) (*Node, error) {
	cache := &hamba.SchemaCache{} // The shared one binds unknown names to other schemas' types.
	var parsed hamba.Schema
	for _, text := range texts {
		if _, primitive := typesByName[hamba.Type(text)]; primitive {
			text = `"` + text + `"` // Some registries drop the quotes.
		}
		original, err := ParseSchemaJSON(text)
		if err != nil {
			return nil, err
		}
		tree, err := p.outline(original, 0)
		if err != nil {
			return nil, err
		}
		encoded, err := json.Marshal(tree)
		if err != nil {
			return nil, err
		}
		if parsed, err = hamba.ParseBytesWithCache(encoded, "", cache); err != nil {
			return nil, err
		}
	}
	return p.node(parsed, 0)
}

func (p *parser) outline(original gjson.Result, depth int) (any, error) {
	switch {
	case depth > MaxDepth:
		return nil, ErrDeepSchema
	case original.Type == gjson.String:
		return legalName(original.Str), nil
	case original.IsObject():
		return p.outlineObject(original.Map(), depth)
	case !original.IsArray():
		return nil, errors.New("a type is missing, or is not a name, an object or a union")
	}
	branches := []any{}
	for _, branch := range original.Array() {
		tree, err := p.outline(branch, depth+1)
		if err != nil {
			return nil, err
		}
		branches = append(branches, tree)
	}
	return branches, nil
}

func (p *parser) outlineObject(original map[string]gjson.Result, depth int) (any, error) {
	kind := original["type"]
	if kind.Type != gjson.String {
		return p.outline(kind, depth+1)
	}
	o, err := p.number(original), error(nil)
	o.Type, o.Namespace = legalName(kind.Str), legalName(original["namespace"].Str)
	switch hamba.Type(kind.Str) {
	case hamba.Array:
		o.Items, err = p.outline(original["items"], depth+1)
	case hamba.Map:
		o.Values, err = p.outline(original["values"], depth+1)
	case hamba.Enum:
		o.Symbols = []string{"symbol"}
	case hamba.Fixed:
		if o.Size = original["size"].Int(); original["size"].Type != gjson.Number || o.Size < 0 || o.Size > math.MaxInt32 {
			err = fmt.Errorf("fixed type %q has no valid size", original["name"].Str)
		}
	case hamba.Record, hamba.Error:
		o.Fields, err = p.outlineFields(original["fields"], depth+1)
	}
	return o, err
}

func (p *parser) outlineFields(list gjson.Result, depth int) ([]outline, error) {
	if !list.IsArray() {
		return nil, errors.New("a record has no list of fields")
	}
	fields := []outline{}
	for _, item := range list.Array() {
		original := item.Map()
		o, err := p.number(original), error(nil)
		o.Name = strings.ReplaceAll(o.Name, ".", "_u002e")
		if o.Type, err = p.outline(original["type"], depth); err != nil {
			return nil, err
		}
		fields = append(fields, o)
	}
	return fields, nil
}

func (p *parser) number(original map[string]gjson.Result) outline {
	p.originals = append(p.originals, original)
	return outline{Name: legalName(original["name"].Str), Original: len(p.originals)}
}

func (p *parser) original(of any) map[string]gjson.Result {
	if properties, ok := of.(hamba.PropertySchema); ok {
		if number, ok := properties.Prop("original").(float64); ok {
			return p.originals[int(number)-1]
		}
	}
	return nil
}

// legalName escapes what Avro's rules do not allow in a dotted name.
func legalName(name string) string {
	var legal strings.Builder
	previous := '.'
	for _, r := range name {
		letter := r == '_' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z'
		if letter || previous != '.' && (r == '.' || r >= '0' && r <= '9') {
			legal.WriteRune(r)
		} else {
			fmt.Fprintf(&legal, "_u%04x", r)
		}
		previous = r
	}
	return legal.String()
}

var typesByName = map[hamba.Type]Type{
	hamba.Null: Null, hamba.Boolean: Boolean, hamba.Int: Int, hamba.Long: Long,
	hamba.Float: Float, hamba.Double: Double, hamba.Bytes: Bytes, hamba.String: String,
	hamba.Fixed: Fixed, hamba.Enum: Enum, hamba.Array: Array, hamba.Map: Map,
	hamba.Record: Record, hamba.Union: Union,
}

func (p *parser) node(schema hamba.Schema, depth int) (n *Node, err error) {
	if depth > MaxDepth {
		return nil, ErrDeepSchema
	}
	if ref, ok := schema.(*hamba.RefSchema); ok {
		schema = ref.Schema()
	}
	if record, ok := schema.(*hamba.RecordSchema); ok {
		return p.record(record, depth)
	}
	n = annotatedNode(typesByName[schema.Type()], p.original(schema))
	switch s := schema.(type) {
	case *hamba.FixedSchema:
		n.Size = s.Size()
	case *hamba.ArraySchema:
		n.Item, err = p.node(s.Items(), depth+1)
	case *hamba.MapSchema:
		n.Item, err = p.node(s.Values(), depth+1)
	case *hamba.UnionSchema:
		n.Branches = make([]*Node, len(s.Types()))
		for i := 0; i < len(n.Branches) && err == nil; i++ {
			n.Branches[i], err = p.node(s.Types()[i], depth+1)
		}
	}
	return n, err
}

func annotatedNode(w Type, original map[string]gjson.Result) *Node {
	n := &Node{
		Type:        w,
		Name:        original["connect.name"].Str,
		LogicalType: original["logicalType"].Str,
		precision:   int(original["precision"].Int()),
		scale:       int(original["scale"].Int()),
		Size:        NarrowInts[original["connect.type"].Str],
		Parameters:  StringMap(original["connect.parameters"]),
	}
	for _, symbol := range original["symbols"].Array() {
		n.Symbols = append(n.Symbols, symbol.String())
	}
	return n
}

func (p *parser) record(record *hamba.RecordSchema, depth int) (*Node, error) {
	if n := p.records[record]; n != nil {
		if at := slices.Index(p.open, n); at >= 0 {
			for _, inCycle := range p.open[at:] {
				inCycle.Recursive = true
			}
		}
		return n, nil
	}
	n := annotatedNode(Record, p.original(record))
	if n.Name == "" {
		n.Name = record.FullName()
	}
	p.records[record], p.open = n, append(p.open, n)
	for _, f := range record.Fields() {
		child, err := p.node(f.Type(), depth+1)
		if err != nil {
			return nil, err
		}
		n.Fields = append(n.Fields, newField(p.original(f), child))
	}
	p.open = p.open[:len(p.open)-1]
	return n, nil
}

// newField takes parameters only from a type that is defined in the field
// itself. One that is reused by name has those of the first column that had it.
func newField(original map[string]gjson.Result, n *Node) *Field {
	var definition map[string]gjson.Result
	for _, branch := range original["type"].Array() {
		if branch.IsObject() {
			definition = branch.Map()
		}
	}
	parameters := original["connect.parameters"]
	if !parameters.Exists() {
		parameters = definition["connect.parameters"]
	}
	fallback := definition["connect.default"]
	if !fallback.Exists() {
		fallback = original["default"]
	}
	return &Field{Name: original["name"].Str, Doc: original["doc"].Str, Node: n, Parameters: StringMap(parameters), Default: fallback}
}
