package schematest

import "github.com/driftgate/driftgate/schemas"

// Sized returns a type with a Size.
func Sized(kind schemas.Kind, size int) schemas.Type { return schemas.Type{Kind: kind, Size: size} }

// Timed returns a type with digits after the second.
func Timed(kind schemas.Kind, scale int) schemas.Type { return schemas.Type{Kind: kind, Scale: scale} }

// Decimal returns a decimal type.
func Decimal(size, scale int) schemas.Type {
	return schemas.Type{Kind: schemas.Decimal, Size: size, Scale: scale}
}

// The common types.
var (
	Boolean = Sized(schemas.Bool, 0)
	Tinyint = Sized(schemas.Int, 8)
	Integer = Sized(schemas.Int, 32)
	Bigint  = Sized(schemas.Int, 64)
	Real    = Sized(schemas.Float, 32)
	Double  = Sized(schemas.Float, 64)
	Text    = Sized(schemas.Text, 0)
	UUID    = Sized(schemas.UUID, 0)
	JSON    = Sized(schemas.JSON, 0)
	Date    = Sized(schemas.Date, 0)
)
