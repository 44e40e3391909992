; The rest is the same for every bug.

@digits = constant [16 x i8] c"0123456789abcdef"
@hex_prefix = constant [4 x i8] c" 0x\00"
@nan_text = constant [5 x i8] c" nan\00"
@byte_text = constant [8 x i8] c"byte at\00"
@changed_text = constant [18 x i8] c" is not restored\0A\00"

; These are in the assembly at the end.
@registers = external dso_local global i64
declare dso_local i64 @system_write(i64, i64, i64)
declare dso_local i64 @system_mmap(i64, i64, i64, i64, i64, i64)
declare dso_local void @system_exit(i64)
declare dso_local i64 @checked_call(i64, i64)
declare dso_local void @spoil()

define void @map(i64 %start, i64 %size) nounwind {
  ; PROT_READ | PROT_WRITE, and MAP_PRIVATE | MAP_FIXED | MAP_ANONYMOUS
  %mapped = call i64 @system_mmap(i64 %start, i64 %size, i64 3, i64 50, i64 -1, i64 0)
  %is_there = icmp eq i64 %mapped, %start
  br i1 %is_there, label %done, label %failed
failed:
  call void @system_exit(i64 2)
  unreachable
done:
  ret void
}

define i64 @get_word(i64 %address) nounwind {
  %pointer = inttoptr i64 %address to i64*
  %word = load i64, i64* %pointer, align 1
  ret i64 %word
}

define void @set_word(i64 %address, i64 %word) nounwind {
  %pointer = inttoptr i64 %address to i64*
  store i64 %word, i64* %pointer, align 1
  ret void
}

define i64 @get_byte(i64 %address) nounwind {
  %pointer = inttoptr i64 %address to i8*
  %byte = load i8, i8* %pointer
  %word = zext i8 %byte to i64
  ret i64 %word
}

define void @set_byte(i64 %address, i64 %word) nounwind {
  %pointer = inttoptr i64 %address to i8*
  %byte = trunc i64 %word to i8
  store i8 %byte, i8* %pointer
  ret void
}

; Leaves no zeros where the function's frame will be.
define void @poison_stack() nounwind {
entry:
  %frame = alloca [512 x i64]
  %start = ptrtoint [512 x i64]* %frame to i64
  br label %loop
loop:
  %offset = phi i64 [ 0, %entry ], [ %next, %loop ]
  %address = add i64 %start, %offset
  call void @set_word(i64 %address, i64 u0xdeadbeefbad0d0d0)
  %next = add i64 %offset, 8
  %is_done = icmp eq i64 %next, 4096
  br i1 %is_done, label %done, label %loop
done:
  ret void
}

define void @put(i64 %character) nounwind {
  %cell = alloca i64
  %address = ptrtoint i64* %cell to i64
  store i64 %character, i64* %cell
  call i64 @system_write(i64 1, i64 %address, i64 1)
  ret void
}

define void @end_line() nounwind {
  call void @put(i64 10)
  ret void
}

define void @print(i64 %string) nounwind {
entry:
  br label %loop
loop:
  %address = phi i64 [ %string, %entry ], [ %next, %more ]
  %character = call i64 @get_byte(i64 %address)
  %is_done = icmp eq i64 %character, 0
  br i1 %is_done, label %done, label %more
more:
  call void @put(i64 %character)
  %next = add i64 %address, 1
  br label %loop
done:
  ret void
}

; Prints %width bits in hexadecimal, from bit %first on.
define void @show_bits(i64 %address, i64 %first, i64 %width) nounwind {
entry:
  call void @print(i64 ptrtoint ([4 x i8]* @hex_prefix to i64))
  br label %loop
loop:
  %left = phi i64 [ %width, %entry ], [ %index, %loop ], [ %index, %flush ]
  %so_far = phi i64 [ 0, %entry ], [ %digit, %loop ], [ 0, %flush ]
  %index = sub i64 %left, 1
  %position = add i64 %first, %index
  %offset = lshr i64 %position, 3
  %place = add i64 %address, %offset
  %byte = call i64 @get_byte(i64 %place)
  %shift = and i64 %position, 7
  %shifted = lshr i64 %byte, %shift
  %bit = and i64 %shifted, 1
  %doubled = add i64 %so_far, %so_far
  %digit = add i64 %doubled, %bit
  %within_digit = and i64 %index, 3
  %is_whole = icmp eq i64 %within_digit, 0
  br i1 %is_whole, label %flush, label %loop
flush:
  %entry_of_digit = add i64 ptrtoint ([16 x i8]* @digits to i64), %digit
  %character = call i64 @get_byte(i64 %entry_of_digit)
  call void @put(i64 %character)
  %is_done = icmp eq i64 %index, 0
  br i1 %is_done, label %done, label %loop
done:
  ret void
}

; Prints each lane. If bit k of %nans is set, lane k is a float, and any NaN in it prints as nan.
define void @show(i64 %address, i64 %width, i64 %lanes, i64 %nans) nounwind {
entry:
  br label %loop
loop:
  %lane = phi i64 [ 0, %entry ], [ %next, %shown ]
  %first = phi i64 [ 0, %entry ], [ %next_first, %shown ]
  %flags = lshr i64 %nans, %lane
  %flag = and i64 %flags, 1
  %may_be_nan = icmp ne i64 %flag, 0
  br i1 %may_be_nan, label %test, label %bits
test:
  %offset = lshr i64 %first, 3
  %place = add i64 %address, %offset
  %word = call i64 @get_word(i64 %place)
  %to_drop_sign = sub i64 65, %width
  %magnitude = shl i64 %word, %to_drop_sign
  %is_single = icmp eq i64 %width, 32
  %infinity = select i1 %is_single, i64 u0xff00000000000000, i64 u0xffe0000000000000
  %is_nan = icmp ugt i64 %magnitude, %infinity
  br i1 %is_nan, label %any_nan, label %bits
any_nan:
  call void @print(i64 ptrtoint ([5 x i8]* @nan_text to i64))
  br label %shown
bits:
  call void @show_bits(i64 %address, i64 %first, i64 %width)
  br label %shown
shown:
  %next = add i64 %lane, 1
  %next_first = add i64 %first, %width
  %is_done = icmp eq i64 %next, %lanes
  br i1 %is_done, label %done, label %loop
done:
  ret void
}

define void @show_word(i64 %word, i64 %width, i64 %is_float) nounwind {
  %cell = alloca i64
  %address = ptrtoint i64* %cell to i64
  store i64 %word, i64* %cell
  call void @show(i64 %address, i64 %width, i64 1, i64 %is_float)
  ret void
}

; Prints each byte that is not zero.
define void @show_bytes(i64 %start, i64 %end, i64 %address_width) nounwind {
entry:
  br label %loop
loop:
  %address = phi i64 [ %start, %entry ], [ %next, %shown ]
  %byte = call i64 @get_byte(i64 %address)
  %is_zero = icmp eq i64 %byte, 0
  br i1 %is_zero, label %shown, label %set
set:
  call void @print(i64 ptrtoint ([8 x i8]* @byte_text to i64))
  call void @show_word(i64 %address, i64 %address_width, i64 0)
  call void @put(i64 58)
  call void @show_word(i64 %byte, i64 8, i64 0)
  call void @end_line()
  br label %shown
shown:
  %next = add i64 %address, 1
  %is_done = icmp eq i64 %next, %end
  br i1 %is_done, label %done, label %loop
done:
  ret void
}

; A row of @registers holds a register's value on entry, that on return, a spare word and its name.
define void @show_changed_registers() nounwind {
entry:
  br label %loop
loop:
  %row = phi i64 [ ptrtoint (i64* @registers to i64), %entry ], [ %next, %shown ]
  %second = add i64 %row, 8
  %name = add i64 %row, 24
  %on_entry = call i64 @get_word(i64 %row)
  %on_return = call i64 @get_word(i64 %second)
  %is_kept = icmp eq i64 %on_entry, %on_return
  br i1 %is_kept, label %shown, label %changed
changed:
  call void @print(i64 %name)
  call void @print(i64 ptrtoint ([18 x i8]* @changed_text to i64))
  br label %shown
shown:
  %next = add i64 %row, 32
  %letter = call i64 @get_byte(i64 %name)
  %is_done = icmp eq i64 %letter, 0
  br i1 %is_done, label %done, label %loop
done:
  ret void
}

; Each of these prints a helper's argument, and gives what it adds to the helper's sum.
define i64 @take_i64(i64 %arg) nounwind {
  call void @show_word(i64 %arg, i64 64, i64 0)
  ret i64 %arg
}

define i64 @take_i32(i32 %arg) nounwind {
  %word = sext i32 %arg to i64
  call void @show_word(i64 %word, i64 32, i64 0)
  ret i64 %word
}

define i64 @take_double(double %arg) nounwind {
  %word = bitcast double %arg to i64
  call void @show_word(i64 %word, i64 64, i64 1)
  %weight = call i64 @to_integer(double %arg)
  ret i64 %weight
}

define i64 @take_float(float %arg) nounwind {
  %bits = bitcast float %arg to i32
  %word = zext i32 %bits to i64
  call void @show_word(i64 %word, i64 32, i64 1)
  %wide = fpext float %arg to double
  %weight = call i64 @to_integer(double %wide)
  ret i64 %weight
}

; A NaN, or a number out of range, gives the least integer.
define i64 @to_integer(double %x) nounwind {
  %is_above = fcmp ogt double %x, 0xC3E0000000000000
  %is_below = fcmp olt double %x, 0x43E0000000000000
  %fits = and i1 %is_above, %is_below
  %truncated = fptosi double %x to i64
  %result = select i1 %fits, i64 %truncated, i64 u0x8000000000000000
  ret i64 %result
}
