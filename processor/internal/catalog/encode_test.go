package catalog_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/driftgate/driftgate/processor/internal/catalog"
	"github.com/driftgate/driftgate/schemas"
)

// Each field is changed by reflection, so that one which is added later is covered too.
func TestEncoderMissesNoChangeOfAnEntry(t *testing.T) {
	state, err := catalog.Decode(nil)
	require.NoError(t, err)
	var encoder catalog.Encoder
	assert.JSONEq(t, string(state.Encode()), string(encoder.Encode(state)))
	state.Histories = map[string][]catalog.Entry{`a"b`: {{}, {}}, "c": {{Shape: schemas.Shape{Columns: []schemas.Column{{Name: "id"}}}}}}

	for _, path := range leavesOf(reflect.TypeFor[catalog.Entry](), nil) {
		encoder.Encode(state)
		next := state.Clone()
		change(reflect.ValueOf(&next.Histories[`a"b`][1]).Elem().FieldByIndex(path))
		require.NotEqual(t, string(state.Encode()), string(next.Encode()), path)
		assert.JSONEq(t, string(next.Encode()), string(encoder.Encode(next)), path)
		assert.False(t, state.Same(next), path)
	}
}

func leavesOf(t reflect.Type, path []int) (paths [][]int) {
	if t.Kind() != reflect.Struct {
		return [][]int{path}
	}
	for i := range t.NumField() {
		paths = append(paths, leavesOf(t.Field(i).Type, append(path[:len(path):len(path)], i))...)
	}
	return paths
}

func change(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		v.SetString("x")
	case reflect.Array:
		change(v.Index(0))
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(reflect.Zero(v.Type().Key()), reflect.Zero(v.Type().Elem()))
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}
