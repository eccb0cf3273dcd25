package executor

// quickBeforeGrowing is how many transactions must succeed at one size before a larger
// one is tried. Each that proves too slow costs the warehouse's whole timeout.
const quickBeforeGrowing = 20

// pace keeps transactions small enough for a warehouse that limits their time. The zero pace sets no limit.
type pace struct {
	most, quick int
}

// limit lowers a bound on a transaction's records, where 0 is none.
func (p *pace) limit(most int) int {
	if most == 0 || p.most == 0 {
		return max(most, p.most)
	}
	return min(most, p.most)
}

// slowDown takes in that a transaction was too slow. It reports false if none can be smaller.
func (p *pace) slowDown(records int) bool {
	*p = pace{most: max(records/2, 1)}
	return records > 1
}

// succeeded takes in a transaction that was committed.
func (p *pace) succeeded(records int) {
	if p.most == 0 || records < p.most {
		return
	}
	p.quick++
	if p.quick == quickBeforeGrowing {
		*p = pace{most: p.most + p.most/2 + 1}
	}
}
