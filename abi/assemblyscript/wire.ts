import { skip, Value } from "./value";

/** Takes numbers and values from well-formed bytes. */
export class Reader {
  constructor(public at: usize) {}

  number<T>(): T {
    this.at += sizeof<T>();
    return load<T>(this.at - sizeof<T>());
  }

  value(): Value {
    const value = new Value(this.at, null);
    this.at = skip(this.at);
    return value;
  }
}

/** A buffer that grows, and is used again. */
export class Writer {
  start: usize = heap.alloc(0);
  size: usize = 0;
  private capacity: usize = 0;

  /** Adds that many bytes, and returns their address. */
  extend(size: usize): usize {
    this.size += size;
    if (this.size > this.capacity) {
      this.capacity = this.size + this.size / 2;
      this.start = heap.realloc(this.start, this.capacity);
    }
    return this.start + this.size - size;
  }

  number<T>(n: T): void {
    store<T>(this.extend(sizeof<T>()), n);
  }

  value(value: Value): void {
    memory.copy(this.extend(value.size), value.at, value.size);
  }
}
