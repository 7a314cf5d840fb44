! A toy flow model, for causes.py: a dozen stages of different costs, and one timer.
module flow
  implicit none
  integer, parameter :: side = 256, cells = side * side
  integer, parameter :: sweeps = 4
contains
  pure real(8) function minmod(a, b)
    real(8), intent(in) :: a, b
    minmod = merge(0d0, merge(a, b, a * a < b * b), a * b <= 0)
  end function

  subroutine advect(u)
    real(8), intent(inout) :: u(cells)
    integer :: i
    do i = 2, cells - 1
      u(i) = u(i) - 0.01d0 * minmod(u(i) - u(i - 1), u(i + 1) - u(i))
    end do
  end subroutine

  subroutine diffuse(u, next)
    real(8), intent(in) :: u(cells)
    real(8), intent(inout) :: next(cells)
    integer :: i
    !$omp parallel do
    do i = side + 1, cells - side
      next(i) = 0.25d0 * (u(i - 1) + u(i + 1) + u(i - side) + u(i + side))
    end do
  end subroutine

  elemental real(8) function pressure(density)
    real(8), intent(in) :: density
    pressure = density * density * sqrt(density)
  end function

  real(8) function budget(u)
    real(8), intent(in) :: u(side, side)
    integer :: j
    budget = 0
    do j = 1, side
      budget = budget + sum(u(:, j))
    end do
  end function

  real(8) function coupling(u)
    real(8), intent(in) :: u(side, side)
    coupling = sum(matmul(u, u(:, 1)))
  end function

  subroutine smooth(u)
    real(8), intent(inout) :: u(cells)
    integer :: sweep, i
    do sweep = 1, sweeps
      do i = 2, cells
        u(i) = 0.999d0 * u(i) + 0.001d0 * u(i - 1)
      end do
    end do
  end subroutine

  real(8) function relax(u, iterations)
    real(8), intent(in) :: u(cells)
    integer, intent(in) :: iterations
    integer :: i
    relax = 1
    do i = 1, iterations
      relax = 0.5d0 * (relax + u(mod(i, cells) + 1) / relax)
    end do
  end function

  real(8) function radiation(u)
    real(8), intent(in) :: u(cells)
    radiation = relax(u, 20000)
  end function

  real(8) function chemistry(u)
    real(8), intent(in) :: u(cells)
    integer :: i
    chemistry = 0
    do i = 1, cells, 4
      chemistry = chemistry + rate(u(i))
    end do
  contains
    real(8) function rate(x)
      real(8), intent(in) :: x
      rate = exp(-x)
    end function
  end function

  real(8) function diagnostics(u)
    real(8), intent(in) :: u(cells)
    character(24) :: text
    integer :: i
    diagnostics = 0
    do i = 1, cells, 4096
      write (text, '(es24.16)') u(i)
      diagnostics = diagnostics + len_trim(text)
    end do
  end function
end module

program model
  use flow
  implicit none
  real(8) :: u(cells), next(cells), total
  integer(8) :: start, finish, ticks
  character(4096) :: file
  integer :: i, step
  u = [(1 + mod(i * 7919, 1000) / 1d3, i = 1, cells)]
  next = 1.5d0
  total = 0
  call system_clock(start, ticks)
  do step = 1, 60
    call advect(u)
    call diffuse(u, next)
    call smooth(next)
    total = total + sum(pressure(u)) + budget(next) + coupling(u)
    total = total + radiation(u) + chemistry(u) + diagnostics(u)
  end do
  call system_clock(finish)
  call get_environment_variable('PERFWATCH_OUTPUT', file)
  open (10, file=trim(file))
  write (10, '(a, i0, a)') '{"time_loop": {"latency": {"value": ', (finish - start) * 1000000 / ticks, '}}}'
  if (total <= 0) stop 1
end program
