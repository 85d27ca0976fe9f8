// Package apptest holds only tests. They put the weir binary in front of real,
// unmodified apps, one for each preset.
package apptest
