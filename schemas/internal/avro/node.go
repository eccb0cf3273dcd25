package avro

import (
	"strconv"

	"github.com/tidwall/gjson"
)

// Type is one of Avro's types, and says how a value is encoded.
type Type uint8

// Avro's types. Those from Fixed on are its complex types.
const (
	Null Type = iota
	Boolean
	Int
	Long
	Float
	Double
	Bytes
	String
	Fixed
	Enum
	Array
	Map
	Record
	Union
)

// Node is a type in a schema, with what Kafka Connect's converters add to it.
// Nodes may be shared and may form cycles.
type Node struct {
	Type Type
	// Name is the connect.name or, without one, a record's full name.
	Name string
	// LogicalType is the logicalType. Decimal reads the two fields after it.
	LogicalType      string
	precision, scale int
	// Size is the bytes of a fixed, or the bits of an int narrower than 32.
	Size int
	// Parameters are the connect.parameters.
	Parameters map[string]string
	Symbols    []string
	// Item is the type of an array's items or a map's values.
	Item     *Node
	Branches []*Node
	Fields   []*Field
	// Recursive is set on at least one record of every cycle.
	Recursive bool
}

// Field is a field of a record.
type Field struct {
	Name string
	Doc  string
	Node *Node
	// Parameters are the connect.parameters that describe this field itself.
	Parameters map[string]string
	// Default is the default, as the schema's JSON has it.
	Default gjson.Result
}

// Nullability is how a value says that it is null: by which of a union's branches, if at all.
type Nullability struct {
	// Branches is 0 where there is no union, and otherwise 1 or 2.
	Branches int64
	// NullIndex is the index of the null branch, or -1 in a union of one.
	NullIndex int64
}

// Nullable reports whether the value can be null.
func (o Nullability) Nullable() bool { return o.Branches == 2 }

// Unwrap takes off a union that only makes a type nullable.
func (n *Node) Unwrap() (*Node, Nullability) {
	switch {
	case len(n.Branches) == 1:
		return n.Branches[0], Nullability{Branches: 1, NullIndex: -1}
	case len(n.Branches) == 2 && n.Branches[0].Type == Null:
		return n.Branches[1], Nullability{Branches: 2, NullIndex: 0}
	case len(n.Branches) == 2 && n.Branches[1].Type == Null:
		return n.Branches[0], Nullability{Branches: 2, NullIndex: 1}
	}
	return n, Nullability{}
}

// Required is Unwrap for a caller that wants only the type.
func (n *Node) Required() *Node {
	inner, _ := n.Unwrap()
	return inner
}

// Field returns a record's field of that name, or nil.
func (n *Node) Field(name string) *Field {
	for _, f := range n.Fields {
		if f.Name == name {
			return f
		}
	}
	return nil
}

// Has reports whether a record has a field of that name and type, nullable or not.
func (n *Node) Has(name string, w Type) bool {
	f := n.Field(name)
	return f != nil && f.Node.Required().Type == w
}

// Decimal gives the precision, which is 0 if unknown, and scale of a fixed-scale decimal.
func (n *Node) Decimal() (precision, scale int, ok bool) {
	if n.Type != Bytes && n.Type != Fixed {
		return 0, 0, false
	}
	scale, err := strconv.Atoi(n.Parameters["scale"])
	if n.Name != "org.apache.kafka.connect.data.Decimal" || err != nil {
		return n.precision, n.scale, n.LogicalType == "decimal"
	}
	precision, err = strconv.Atoi(n.Parameters["connect.decimal.precision"])
	if err != nil && n.precision != 64 { // The converters write 64 when they know none.
		precision = n.precision
	}
	return precision, scale, true
}
