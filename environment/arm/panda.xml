<!-- A Franka Panda of primitive shapes, with the maker's joint geometry and limits. The masses are rough.
     Collision bits: 1 is the hand, 2 is what it can touch. -->
<mujoco>
  <compiler angle="radian"/>
  <!-- With another integrator the contacts would not know of the servos' damping, and a grasp would chatter. -->
  <option integrator="discrete" cone="elliptic" impratio="5" tolerance="1e-5"/>
  <default>
    <geom contype="2" conaffinity="3" solref="0.034 1" solimp="0.95 0.99 0.001"/>
    <default class="link">
      <joint range="-2.8973 2.8973" armature="0.1" damping="63"/>
      <geom type="capsule" size="0.05" mass="1.5" contype="0" conaffinity="0" rgba="0.93 0.94 0.96 1"/>
      <position kp="1000"/>
      <default class="hand">
        <geom contype="1" conaffinity="0"/>
      </default>
      <default class="finger">
        <joint type="slide" axis="0 1 0" range="0 0.04" armature="1" damping="120"/>
        <geom type="box" size="0.01 0.006 0.027" pos="0 0.006 -0.018" mass="0.02" contype="1" conaffinity="0"
              rgba="0.22 0.27 0.35 1"/>
        <position kp="1000"/>
      </default>
    </default>
    <default class="drawn">
      <geom type="box" contype="0" conaffinity="0" mass="0"/>
    </default>
  </default>
  <worldbody>
    <body name="base" childclass="link">
      <geom type="cylinder" size="0.08" fromto="0 0 0 0 0 0.12" rgba="0.55 0.59 0.65 1"/>
      <body pos="0 0 0.333" gravcomp="1">
        <joint name="1"/>
        <geom size="0.06" fromto="0 0 -0.17 0 0 0"/>
        <body quat="1 -1 0 0" gravcomp="1">
          <joint name="2" range="-1.7628 1.7628"/>
          <geom size="0.055" fromto="0 0 0 0 -0.24 0" mass="3"/>
          <body pos="0 -0.316 0" quat="1 1 0 0" gravcomp="1">
            <joint name="3"/>
            <geom fromto="0 0 -0.076 0.0825 0 0" mass="3"/>
            <body pos="0.0825 0 0" quat="1 1 0 0" gravcomp="1">
              <joint name="4" range="-3.0718 -0.0698"/>
              <geom fromto="0 0 0 -0.0825 0.09 0" mass="3"/>
              <body pos="-0.0825 0.384 0" quat="1 -1 0 0" gravcomp="1">
                <joint name="5"/>
                <geom size="0.045" fromto="0 0 -0.294 0 0 0"/>
                <body quat="1 1 0 0" gravcomp="1">
                  <joint name="6" range="-0.0175 3.7525"/>
                  <geom size="0.043" fromto="0 0 0 0.088 0 0"/>
                  <body pos="0.088 0 0" quat="1 1 0 0" gravcomp="1">
                    <joint name="7"/>
                    <geom class="hand" size="0.04" fromto="0 0 0 0 0 0.08" mass="0.7"/>
                    <!-- Its origin is the point between the fingertips, 0.1034 m beyond the flange. -->
                    <body name="hand" pos="0 0 0.2104" euler="0 0 -0.7853982" gravcomp="1">
                      <geom class="hand" type="box" size="0.025 0.1 0.03" pos="0 0 -0.07" mass="0.7"
                            rgba="0.18 0.44 0.87 1"/>
                      <body name="left" childclass="finger" gravcomp="1">
                        <joint name="left"/>
                        <geom/>
                      </body>
                      <body name="right" childclass="finger" quat="0 0 0 1" gravcomp="1">
                        <joint name="right"/>
                        <geom/>
                      </body>
                    </body>
                  </body>
                </body>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position class="link" joint="1"/>
    <position class="link" joint="2"/>
    <position class="link" joint="3"/>
    <position class="link" joint="4"/>
    <position class="link" joint="5"/>
    <position class="link" joint="6"/>
    <position class="link" joint="7"/>
    <position class="finger" joint="left"/>
    <position class="finger" joint="right"/>
  </actuator>
  <sensor>
    <contact name="left" body1="left" body2="object" data="found"/>
    <contact name="right" body1="right" body2="object" data="found"/>
  </sensor>
</mujoco>
