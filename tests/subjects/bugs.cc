// Several bugs in one program, for telling apart. Usage: bugs NAME [NUMBER]
#include <cassert>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

APART void check(bool first, int number)
{
	if (first)
		assert(number < 0);
	assert(number == -1);
}

APART void fail(bool first, int number)
{
	if (first)
		throw std::runtime_error("bad shape " + std::to_string(number));
	throw std::runtime_error("no labels in shard " + std::to_string(number));
}

APART int odd(int depth);

APART int even(int depth)
{
	volatile char room[200] = { 1 };
	return odd(depth + 1) + room[0];
}

int odd(int depth)
{
	volatile char room[3000] = { 1 };
	return even(depth + 1) + room[0];
}

APART int descend(int depth, const int *nothing)
{
	volatile int kept = depth;
	return (depth > 0 ? descend(depth - 1, nothing) : *nothing) + kept;
}

int main(int count, char **words)
{
	std::string name = count > 1 ? words[1] : "";
	int number = count > 2 ? std::stoi(words[2]) : 0;

	if (name == "assert-a" || name == "assert-b")
		check(name == "assert-a", number);
	if (name == "throw-a" || name == "throw-b")
		fail(name == "throw-a", number);
	if (name == "overflow")
		return number % 2 ? odd(0) : even(0);
	return descend(number, nullptr);
}
