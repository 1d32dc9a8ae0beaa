package input

import "testing"

func TestASizeClassHoldsOneSizeThatIsLargeEnough(t *testing.T) {
	sizes := map[int]int{}
	for n := 1; n < 100_000; n++ {
		size, class := sizeClass(n)
		again, sameClass := sizeClass(size)
		if size < n || size > n+n/4 || again != size || sameClass != class || sizes[class] != 0 && sizes[class] != size {
			t.Fatalf("%d gets the size %d in class %d, and that the size %d in class %d", n, size, class, again, sameClass)
		}
		sizes[class] = size
	}
}
