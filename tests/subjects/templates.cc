/* Crashes in a template, called by a lambda through std::function. */
#include <functional>

namespace data
{
template <typename T> struct Batch {
	T *volatile items = nullptr;

	__attribute__((noinline)) void fill(T value)
	{
		*items = value;
	}
};
} // namespace data

int main()
{
	data::Batch<float> batch;
	std::function<void()> task = [&] { batch.fill(1); };
	task();
}
