package avro

// Spend takes from the budget, and reports whether reading may go on.
func (r *Reader) Spend(count int64) bool {
	r.Require(count >= 0 && count <= r.budget, errCount)
	r.budget -= count
	return r.Err == nil
}

// Enter begins a nested value, which Leave ends, and reports whether reading may go on.
func (r *Reader) Enter(fields int) bool {
	r.depth++
	r.Require(r.depth <= MaxDepth, errDeepValue)
	return r.Spend(int64(fields))
}

// Leave ends the nested value that Enter began.
func (r *Reader) Leave() { r.depth-- }

// Blocks is a place among the items of an array or map.
type Blocks struct {
	left int64
	// end is where the block ends, if it has said so.
	end int64
}

// Next reports whether another item follows.
func (r *Reader) Next(b *Blocks) bool {
	if b.left == 0 {
		r.Require(b.end == 0 || b.end == int64(r.Offset), errBlockSize)
		if b.left, b.end = r.Long(), 0; b.left < 0 {
			b.left = -b.left
			b.end = r.Long()
			r.Require(b.end >= 0, errBlockSize)
			b.end += int64(r.Offset)
		}
		if b.left == 0 || !r.Spend(b.left) {
			return false
		}
	}
	b.left--
	return r.Err == nil
}

// Skip passes over a value, checking only what is needed to find its end.
func (r *Reader) Skip(n *Node) {
	switch n.Type {
	case Boolean:
		r.Fixed(1)
	case Int, Long, Enum:
		r.SkipLong()
	case Float:
		r.Fixed(4)
	case Double:
		r.Fixed(8)
	case Bytes, String:
		r.Bytes()
	case Fixed:
		r.Fixed(n.Size)
	case Union:
		if i := r.Index(len(n.Branches), ErrUnionIndex); i >= 0 {
			r.Skip(n.Branches[i])
		}
	case Record:
		if r.Enter(len(n.Fields)) {
			for _, f := range n.Fields {
				r.Skip(f.Node)
			}
		}
		r.Leave()
	case Array, Map:
		r.Enter(0)
		for b := (Blocks{}); r.Next(&b); r.Skip(n.Item) {
			if n.Type == Map {
				r.Bytes()
			}
		}
		r.Leave()
	}
}
