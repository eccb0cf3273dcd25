package ddl

import "regexp"

// shadowName matches the tables that gh-ost and pt-online-schema-change make beside one that they alter.
var shadowName = regexp.MustCompile(`^(.*\.)_+(.+?)(_\d{14})?_(gho|ghc|del|new|old)$`)

// ShadowOf returns the table that one such as shop._carts_gho is a working copy of. It reports false for any other name.
func ShadowOf(table string) (string, bool) {
	parts := shadowName.FindStringSubmatch(table)
	if parts == nil {
		return "", false
	}
	return parts[1] + parts[2], true
}
